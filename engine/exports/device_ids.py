"""A camera's id in Home Assistant. It stays when a password changes, and differs between a recorder's channels."""

import hashlib
import re
from contextlib import ExitStack, suppress

from filelock import FileLock, Timeout

from ..jobs.watch.camera import Camera
from .camera_record import CameraRecord


def device_id(camera: Camera, record: CameraRecord, while_running: ExitStack) -> str:
    """Return the id of its address without any secret, unless another channel has that one already.

    A token may be a secret or a channel's name. So addresses that differ in one are two cameras if they run at once.
    """
    source, address = camera.source, camera.source.address
    plain = id_of(camera.name, camera.given_name or source.identity)
    if camera.given_name or address is None:
        return plain
    chosen = record.read("device", address.without_login)
    if chosen is None:
        channel = id_of(camera.name, f"channel {address.channel}")
        is_ours = record.read("channel", plain) in (None, channel)
        chosen = plain if is_ours else channel
        if not _hold(chosen, record, while_running):
            chosen = id_of(camera.name, f"address {address.without_login}")
        if chosen == plain:
            record.keep(channel, "channel", plain)
        record.keep(chosen, "device", address.without_login)
    else:
        _hold(chosen, record, while_running)
    return chosen


def id_of(title: str, identity: str) -> str:
    """Return an id that is readable, where the title has Latin letters, and different for each identity."""
    digest = hashlib.sha256(identity.encode(errors="backslashreplace")).hexdigest()[:8]
    return "_".join([*re.findall(r"[a-z0-9]+", title.lower()[:40]), digest])


def _hold(device: str, record: CameraRecord, while_running: ExitStack) -> bool:
    """Mark an id as in use. Returns whether it was free."""
    with suppress(OSError):
        try:
            if record.work.path:
                while_running.enter_context(FileLock(record.work.path.with_name(f".{device}.lock"), timeout=0))
        except Timeout:
            return False
    return True
