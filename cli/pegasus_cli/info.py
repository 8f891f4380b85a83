"""`pegasus info`."""

import json

import click

from pegasus_cli.options import json_option, print_facts


@click.command()
@click.argument("location", metavar="STORE_OR_FOLDER")
@click.option("--each", is_flag=True, help="Print each store's row of the index, as JSON.")
@json_option
def info(location: str, each: bool, as_json: bool) -> None:
    """Show duration, events, tokens, compression, model and settings."""
    from pegasus.locations import locate
    from pegasus.store.describe import describe, nonempty_index

    if each:
        index = nonempty_index(locate(location))
        problems = index.problems
        click.echo("\n".join(map(json.dumps, index.table.drop_columns("record_modified_ns").to_pylist())))
    else:
        facts, problems = describe(locate(location))
        print_facts(facts, as_json)
    for problem in problems:
        click.echo(problem, err=True)
    raise SystemExit(1 if problems else 0)
