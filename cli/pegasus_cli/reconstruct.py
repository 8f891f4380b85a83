"""`pegasus reconstruct`."""

from pathlib import Path

import click


@click.command()
@click.argument("store")
@click.option("--at", "time_s", type=float, required=True, metavar="SECONDS")
@click.option("-o", "--out", type=click.Path(dir_okay=False, path_type=Path), required=True, metavar="FILE.png")
def reconstruct(store: str, time_s: float, out: Path) -> None:
    """Save the settled screen at a time. The store must have been encoded with --pixels."""
    if out.suffix.lower() not in (".png", ".jpg", ".jpeg", ".webp"):
        raise click.BadParameter(f"{out} must end in .png, .jpg or .webp", param_hint="--out")
    from PIL import Image

    import pegasus

    Image.fromarray(pegasus.load(store).reconstruct(time_s)).save(out)
