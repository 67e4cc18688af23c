"use strict";
// Plays the user's own files, from where they lie. Nothing is read until a moment is clicked.

// The time as a player shows it: 1:02:03.4, or 2:03.4.
function clock(seconds) {
  const tenths = Math.round(Math.max(0, seconds) * 10);
  const [hours, minutes] = [Math.floor(tenths / 36000), Math.floor(tenths / 600) % 60];
  const start = hours ? `${hours}:${String(minutes).padStart(2, "0")}` : minutes;
  return `${start}:${((tenths % 600) / 10).toFixed(1).padStart(4, "0")}`;
}

const player = (() => {
  // Seconds by which the browser may miss a moment, or the file's length, without a warning.
  const SEEK_SLACK = 0.5;
  const LENGTH_SLACK = 2;

  const part = (id) => document.getElementById(id);
  const sources = new Map(JSON.parse(part("player-data").textContent).map((s) => [s.id, s]));
  const box = part("player");
  const video = box.querySelector("video");
  const chooser = box.querySelector("input");
  const listeners = [];
  // The source, and the stretch of it that was asked for, on the file's own clock.
  let source, from, to;
  let isSeeking = false;

  // The places of the two clocks in each pair of `source.clocks`.
  const [RUN, FILE] = [0, 1];
  function converted(second, own, other) {
    const next = source.clocks.findIndex((pair, n) => n > 0 && pair[own] > second);
    const [a, b] = next < 0 ? source.clocks.slice(-2) : source.clocks.slice(next - 1, next + 1);
    return a[other] + ((second - a[own]) * (b[other] - a[other])) / (b[own] - a[own]);
  }
  const onFileClock = (second) => source.clock_start + converted(second, RUN, FILE);
  const tell = () => listeners.forEach((listener) => listener());

  function say(problem, { canPlay = false, canChoose = true } = {}) {
    part("player-problem").textContent = problem;
    part("player-problem").hidden = !problem;
    part("player-choice").hidden = !problem || !canChoose;
    video.hidden = Boolean(problem) && !canPlay;
    if (video.hidden) video.pause();
    tell();
  }

  const elsewhere = () => `Open ${source.path} at ${clock(from)} in a player such as VLC.`;
  const cannotPlay = (cause) => say(`This browser cannot play the file: ${cause}. ${elsewhere()}`);
  const unknownFormat = () => `the browser does not know its format (${source.format})`;

  function load() {
    say(source.problem ?? "", { canChoose: false });
    const places = source.addresses.map((src) => Object.assign(document.createElement("source"), { src }));
    // The browser tries each address in turn, so an error at the last means that all have failed.
    places.at(-1)?.addEventListener("error", ({ target }) => {
      if (target.isConnected) cannotPlay(`it is not where the run found it, or ${unknownFormat()}`);
    });
    video.replaceChildren(...places);
    video.preload = "metadata";
    video.load();
  }

  function seek() {
    isSeeking = true;
    video.currentTime = from;
    // A click on another moment cuts this one short, which is no error.
    video.play().catch(() => {});
  }

  // Shows a video from one of the run's seconds, and pauses at `end`.
  function play(id, start = 0, end = Infinity) {
    const isLoaded = source?.id === id && video.readyState > 0 && !video.hidden;
    source = sources.get(id);
    [from, to] = [onFileClock(start), onFileClock(end)];
    box.hidden = false;
    part("player-title").textContent = `${id}, from ${clock(start)}`;
    if (isLoaded) seek();
    else load();
  }

  video.onloadedmetadata = () => {
    // A browser that does not know the picture's format would play the sound alone.
    if (!video.videoWidth) return cannotPlay(unknownFormat());
    const length = video.duration - source.clock_start;
    // A browser may or may not count the time before a late clock's start.
    const miss = Math.min(...[length, video.duration].map((s) => Math.abs(s - source.seconds)));
    if (Number.isFinite(length) && miss > LENGTH_SLACK) {
      const lengths = `This file lasts ${clock(length)} here, and ${clock(source.seconds)} in the run`;
      say(`${lengths}, so the moments may not match.`, { canPlay: true });
    }
    seek();
  };
  video.onseeked = () => {
    // A seek misses its moment if the web server cannot send a part of a file.
    if (isSeeking && Math.abs(video.currentTime - from) > SEEK_SLACK) {
      say(`This browser cannot jump to that moment of the file. ${elsewhere()}`);
    }
    isSeeking = false;
  };
  video.onerror = () => cannotPlay("it cannot be decoded");
  video.ontimeupdate = () => {
    if (video.currentTime >= to) {
      video.pause();
      to = Infinity;
    }
    tell();
  };
  chooser.onchange = () => {
    if (!chooser.files.length) return;
    // The chosen copy serves every segment of that file.
    const addresses = [URL.createObjectURL(chooser.files[0])];
    for (const other of sources.values()) if (other.path === source.path) other.addresses = addresses;
    chooser.value = "";
    load();
  };
  box.querySelector("button").onclick = () => {
    video.pause();
    box.hidden = true;
    tell();
  };
  // The player opens in the other half of the window, so as not to hide what was clicked.
  document.addEventListener("pointerdown", ({ clientY }) => {
    if (box.hidden) box.classList.toggle("high", clientY > innerHeight / 2);
  });
  document.addEventListener("click", ({ target }) => {
    const clip = target.closest("[data-play]")?.dataset;
    if (clip) play(clip.play, Number(clip.start), Number(clip.end));
  });

  return {
    play,
    onMove: (listener) => listeners.push(listener),
    // The run's second that is showing, or null if this video is not.
    secondOf: (id) =>
      source?.id === id && !box.hidden && !video.hidden && video.readyState > 0
        ? converted(video.currentTime - source.clock_start, FILE, RUN)
        : null,
  };
})();
