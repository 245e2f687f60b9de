"""The default method: a linear support vector machine, trained on the base model and the user's mail."""
