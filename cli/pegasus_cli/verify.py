"""`pegasus verify`."""

import click


@click.command()
@click.argument("location", metavar="STORE_OR_FOLDER")
def verify(location: str) -> None:
    """Check every chunk against its checksum."""
    from pegasus.locations import locate
    from pegasus.store.describe import verify_all

    sound = damaged = 0
    for error in verify_all(locate(location)):
        sound, damaged = sound + (not error), damaged + bool(error)
        if error:
            click.echo(error, err=True)
    click.echo(f"{sound:,} sound, {damaged:,} damaged")
    raise SystemExit(1 if damaged else 0)
