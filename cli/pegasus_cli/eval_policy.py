"""`pegasus eval policy`."""

from pathlib import Path

import click

from pegasus_cli.options import cloning_options, json_option, print_facts


@click.command()
@click.argument("files", metavar="[POLICY]...", nargs=-1, type=click.Path(exists=True, dir_okay=False, path_type=Path))
@click.option("--episodes", type=click.IntRange(min=1), default=10, show_default=True, help="Of each task.")
@click.option(
    "--compare", metavar="DIR", type=click.Path(file_okay=False, path_type=Path),
    help="Train and score each encoding, start and kind of label, keeping demonstrations and policies in DIR.",
)  # fmt: skip
@cloning_options
@json_option
def policy(files: tuple[Path, ...], episodes: int, compare: Path | None, as_json: bool, **effort: int) -> None:
    """Run policies, by default the shipped one, on unseen layouts of the browser tasks."""
    from pegasus_train.evaluation.policy import evaluate_policies, trained_variants
    from pegasus_train.policy.run import Effort
    from pegasus_train.policy.weights import SHIPPED_POLICY

    chosen = [*files, *(trained_variants(compare, Effort(**effort)) if compare else ())]
    print_facts(evaluate_policies(list(dict.fromkeys(chosen)) or [SHIPPED_POLICY], episodes), as_json)
