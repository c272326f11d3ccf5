"""The options that every command takes."""

from typing import Annotated

import typer

Model = Annotated[str, typer.Option(envvar="JEVLENS_MODEL", help="A Hub id or a folder; auto is the OneJev that fits.")]
Device = Annotated[str, typer.Option(envvar="JEVLENS_DEVICE", help="auto, cpu, cuda, cuda:N or mps.")]
Dtype = Annotated[str, typer.Option(envvar="JEVLENS_DTYPE", help="auto, float32, bfloat16 or float16.")]
MaxImageTokens = Annotated[
    int | None,
    typer.Option(
        envvar="JEVLENS_MAX_IMAGE_TOKENS", help="Larger pictures are scaled down. The default suits the device."
    ),
]
