"""Open a video file with PyAV, or say why it is not one."""

import stat
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import av
from av.container import InputContainer
from av.video import VideoStream

from hotpool.errors import VideoError
from hotpool.video.limits import MAX_PIXELS, check_size

# FFmpeg also plays text, playlists and file name patterns, which lead to other files or hosts.
CONTAINERS = (
    "asf,avi,dv,flv,gif,h264,hevc,ivf,m4v,matroska,mov,mpeg,mpegts,mpegvideo,mxf,nut,ogg,rm,"
    "yuv4mpegpipe,aac,flac,mp3,wav"
)


@contextmanager
def open_video(path: Path) -> Iterator[tuple[InputContainer, VideoStream]]:
    """The container and its video stream, set to decode on one thread."""
    head = _head(path)
    try:
        container = av.open(
            f"file:{path}",
            options={"format_whitelist": CONTAINERS, "max_pixels": str(MAX_PIXELS), "threads": "1"},
            metadata_errors="ignore",
        )
    except av.FFmpegError as error:
        if isinstance(error, OSError | MemoryError):
            raise
        raise VideoError(_why_unreadable(head)) from None
    with container:
        stream = _video_stream(container)
        check_size(stream.width, stream.height)
        stream.thread_count = 1
        stream.codec_context.options = {"max_pixels": str(MAX_PIXELS)}
        yield container, stream


def _head(path: Path) -> bytes:
    try:
        mode = path.stat().st_mode
    except FileNotFoundError:
        raise VideoError("the file is missing", transient=True) from None
    if not stat.S_ISREG(mode):
        raise VideoError("not a regular file")
    with path.open("rb") as file:
        head = file.read(512)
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
    cover_art = av.stream.Disposition.attached_pic
    streams = [s for s in container.streams.video if not s.disposition & cover_art]
    if not streams:
        raise VideoError("audio only, with no video" if container.streams.audio else "has no video")
    if streams[0].codec_context is None:
        raise VideoError("its codec is not one that FFmpeg can decode")
    return streams[0]
