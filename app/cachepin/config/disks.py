"""The disk that holds a path."""

import errno
import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

FULL = (errno.ENOSPC, errno.EDQUOT)
_NETWORK_FILE_SYSTEMS = (
    *("nfs", "cifs", "smb", "afpfs", "afs", "webdav", "davfs", "sshfs", "rclone", "9p", "virtiofs", "vboxsf"),
    *("ceph", "glusterfs", "lustre", "gpfs", "beegfs", "gfs2", "ocfs2"),
)


def mount_point(path: Path) -> Path:
    path = path.resolve()
    return next((place for place in path.parents if os.path.ismount(place)), Path(path.anchor))


@contextmanager
def naming_the_disk(path: Path) -> Iterator[None]:
    """A failed write names no file by itself."""
    try:
        yield
    except OSError as error:
        cause = f"The disk at {mount_point(path)} is full" if error.errno in FULL else error.strerror
        if error.errno in FULL or (error.errno and error.filename is None):
            raise OSError(error.errno, cause, str(path)) from None
        raise


def is_on_a_network(path: Path) -> bool:
    import psutil

    disk = mount_point(path)
    if disk.drive.startswith("\\\\"):
        return True
    kinds = [one.fstype for one in psutil.disk_partitions(all=True) if Path(one.mountpoint) == disk]
    return any(kind.removeprefix("fuse.").startswith(_NETWORK_FILE_SYSTEMS) for kind in kinds)
