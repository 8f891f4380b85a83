"""`pegasus index`."""

import click


@click.command()
@click.argument("folder")
def index(folder: str) -> None:
    """Rebuild a folder's index from its stores, as after copying or merging folders."""
    from pegasus.locations import locate
    from pegasus.store.index import rebuild_index

    rebuilt = rebuild_index(locate(folder))
    for problem in rebuilt.problems:
        click.echo(problem, err=True)
    click.echo(f"{len(rebuilt.table):,} stores indexed")
    raise SystemExit(1 if rebuilt.problems else 0)
