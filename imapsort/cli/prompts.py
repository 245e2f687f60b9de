"""Interactive prompts, each of which has a flag or a default for non-interactive use."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import click

from imapsort.cli.output import print_text, wrap_text
from imapsort.errors import ImapsortError
from imapsort.text import replace_control_characters


class Prompter(NamedTuple):
    is_interactive: bool

    def ask_text[Value](
        self, question: str, flag: str, parse: Callable[[str], Value], default: str | None = None, hidden: bool = False
    ) -> Value:
        """Repeat the prompt until `parse` raises no ValueError. `flag` is the non-interactive alternative."""
        if not self.is_interactive:
            raise ImapsortError(f"An answer is missing: {question}.", f"Pass {flag}.")
        while True:
            answer = click.prompt(
                replace_control_characters(question), default=default, show_default=bool(default), hide_input=hidden
            )
            try:
                return parse(answer)
            except ValueError as error:
                print_text(" ".join(error.args))

    def ask_yes_no(self, question: str, *, default: bool, non_interactive_answer: bool) -> bool:
        if not self.is_interactive:
            return non_interactive_answer
        return click.confirm(replace_control_characters(question), default=default)

    def ask_choice(self, question: str, choices: Sequence[str]) -> str | None:
        if not (self.is_interactive and choices):
            return None
        for number, choice in enumerate(choices, 1):
            print_text(f"  {number:>3}. {choice}")
        chosen_number: int = click.prompt(f"{question} (0 for none)", default=0, type=click.IntRange(0, len(choices)))
        return choices[chosen_number - 1] if chosen_number else None


def print_steps(steps: Sequence[str]) -> None:
    for number, step in enumerate(steps, 1):
        print_text(wrap_text(f"  {number}. {step}", indent_width=5))
