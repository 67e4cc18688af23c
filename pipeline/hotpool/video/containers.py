"""Open a video file with PyAV, or say why it is not one."""

import errno
import stat
import struct
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO

import av
from av.container import InputContainer
from av.video import VideoFrame, VideoStream

from hotpool.errors import VideoError
from hotpool.media_file import open_container
from hotpool.tiff import TIFF_HEADS
from hotpool.video.limits import MAX_PIXELS, check_size
from hotpool.video.truncation import missing_bytes
from hotpool.watched_file import watched

# FFmpeg also plays text, playlists and file name patterns, which lead to other files or hosts.
CONTAINERS = (
    "asf,avi,dv,flv,gif,h264,hevc,ivf,m4v,matroska,mov,mpeg,mpegts,mpegvideo,mxf,nut,ogg,rm,"
    "yuv4mpegpipe,dhav,mjpeg,mpjpeg,aac,flac,mp3,wav"
)
# FFmpeg may take a stream of JPEG frames for one image, unless it is told.
MJPEG_SUFFIXES = (".mjpeg", ".mjpg")
JPEG_HEAD = b"\xff\xd8"


@contextmanager
def open_video(path: Path) -> Iterator[tuple[InputContainer, VideoStream]]:
    """The container and its video stream, set to decode on one thread."""
    with _open(path) as container:
        stream = _video_stream(container)
        decoder = stream.codec_context
        if not decoder.width:
            # A decoder that refuses a size also forgets it, so ask again with none allowed.
            with _open(path, codec_whitelist="none") as header:
                stated = _video_stream(header).codec_context
                check_size(stated.width, stated.height)
        check_size(decoder.width, decoder.height)
        decoder.thread_count = 1
        decoder.options = {"max_pixels": str(MAX_PIXELS)}
        yield container, stream


def container_name(container: InputContainer) -> str:
    return container.format.name.split(",")[0]


def video_tracks(container: InputContainer) -> list[VideoStream]:
    cover_art = av.stream.Disposition.attached_pic
    return [stream for stream in container.streams.video if not stream.disposition & cover_art]


def is_mirrored(frame: VideoFrame) -> bool:
    """Whether players flip the frame top to bottom, before they turn it by `frame.rotation`."""
    matrix = frame.side_data.get("DISPLAYMATRIX")
    if matrix is None:
        return False
    a, b, _, c, d = struct.unpack_from("5i", bytes(matrix))
    return a * d < b * c


@contextmanager
def _open(path: Path, **options: str) -> Iterator[InputContainer]:
    head = checked_head(path)
    # By itself, FFmpeg may tell of a failed read only at the file's end, after wrong frames.
    with watched(path) as file, _container(file, path, head, options) as container:
        yield container


def _container(file: BinaryIO, path: Path, head: bytes, options: dict[str, str]) -> InputContainer:
    options |= {"format_whitelist": CONTAINERS, "max_pixels": str(MAX_PIXELS), "threads": "1"}
    is_mjpeg = path.suffix.lower() in MJPEG_SUFFIXES and head.startswith(JPEG_HEAD)
    try:
        return open_container(file, "mjpeg" if is_mjpeg else None, options)
    except av.FFmpegError as error:
        if is_systems_fault(error):
            raise
        if head.startswith(TIFF_HEADS):
            raise misnamed("a TIFF file", "a stack", ".tif") from None
        if head.startswith(JPEG_HEAD) and not is_mjpeg:
            raise misnamed("a JPEG image", "a stream of JPEG frames", ".mjpeg") from None
        raise VideoError(_why_unreadable(head)) from None


def misnamed(found: str, meant: str, suffix: str) -> VideoError:
    """The error for a file whose extension does not suit its content.

    It is transient, since a failure is cached by the file's bytes, and a new name may mend it.
    """
    return VideoError(f"{found}; if it is {meant}, end its name in {suffix}", transient=True)


def is_systems_fault(error: av.FFmpegError) -> bool:
    """Whether the disk or the memory failed, and not the file.

    Decoders report bad data under all sorts of other codes, even "operation not permitted".
    """
    return error.errno in (errno.EIO, errno.ENOMEM, errno.ESTALE)


def checked_head(path: Path) -> bytes:
    """The file's first bytes. Raises `VideoError` if it is missing, empty or far from whole."""
    try:
        status = path.stat()
    except FileNotFoundError:
        raise VideoError("the file is missing", transient=True) from None
    if not stat.S_ISREG(status.st_mode):
        raise VideoError("not a regular file")
    with path.open("rb") as file:
        head = file.read(512)
        # If less is missing, decoding will tell how many frames that is.
        if missing_bytes(file) > status.st_size / 2:
            raise VideoError("truncated: the file ends before its frames do; copy it again")
    if not head:
        raise VideoError("the file is empty")
    return head


def _why_unreadable(head: bytes) -> str:
    if b"<html" in head.lower() or b"<!doctype html" in head.lower():
        return "a web page, not a video; download it again"
    if head.startswith(b"version https://git-lfs"):
        return "a Git LFS pointer, not a video; run `git lfs pull`"
    if head[4:8] == b"ftyp" or head.startswith((b"RIFF", b"\x1a\x45\xdf\xa3")):
        return "truncated or damaged: its header or index is incomplete"
    return "not a video in a known format"


def _video_stream(container: InputContainer) -> VideoStream:
    """The track that a player shows: the first that is marked as the default, or the first."""
    default = av.stream.Disposition.default
    streams = sorted(video_tracks(container), key=lambda stream: not stream.disposition & default)
    if not streams:
        raise VideoError("audio only, with no video" if container.streams.audio else "has no video")
    if streams[0].codec_context is None:
        raise VideoError("its codec is not one that FFmpeg can decode")
    return streams[0]
