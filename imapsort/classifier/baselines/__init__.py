"""The classic methods: naive Bayes variants and logistic regression, over one tokenizer and one token table."""
