// Plays a video from the short pieces that the server makes of it, so hours open as fast as seconds.

const CODEC = 'video/mp4; codecs="avc1.42E01F"';
const SECONDS_AHEAD = 3;
const MOST_REMEMBERED = 24;
const remembered = new Map();

export class Refusal extends Error {}

export async function ask(address, options) {
  const response = await fetch(address, options).catch(() => {
    throw new Error("signdet review is not running. Start it again, and open its address.");
  });
  if (response.status === 409) throw new Refusal((await response.json()).error);
  if (!response.ok) throw new Error(`signdet review has failed (${response.status}). See its terminal.`);
  return response.headers.get("Content-Type") === "video/mp4" ? response.arrayBuffer() : response.json();
}

function askOnce(address) {
  const answer = remembered.get(address) ?? ask(address);
  answer.catch(() => remembered.delete(address));
  remembered.delete(address);
  remembered.set(address, answer);
  if (remembered.size > MOST_REMEMBERED) remembered.delete(remembered.keys().next().value);
  return answer;
}

const once = (target, name) => new Promise((done) => target.addEventListener(name, done, { once: true }));

function piecesAt(time, { fps, frames, piece_frames }) {
  const numberAt = (seconds) => Math.floor(Math.min(seconds * fps, frames - 1) / piece_frames);
  const first = numberAt(time);
  return Array.from({ length: numberAt(time + SECONDS_AHEAD) - first + 1 }, (_, step) => first + step);
}

export class Player {
  key = null;
  preview = null; // the video's rate and size, once the server has told them
  stopAt = Infinity;
  #time = 0; // counts while there is no picture
  #stream = null;

  constructor(video, onTrouble) {
    Object.assign(this, { video, onTrouble });
    for (const name of ["timeupdate", "seeking", "waiting"]) {
      video.addEventListener(name, () => this.#fill());
    }
    video.addEventListener("error", () => onTrouble(this.key, new Error("This browser cannot play H.264.")));
  }

  get time() {
    return this.video.readyState ? this.video.currentTime : this.#time;
  }

  get fps() {
    return this.preview?.fps ?? 25;
  }

  get isWaiting() {
    return this.key !== null && this.video.readyState < HTMLMediaElement.HAVE_CURRENT_DATA;
  }

  // With the key null, there is only a clock.
  async open(key) {
    if (key === this.key) return;
    Object.assign(this, { key, preview: null });
    const stream = (this.#stream = { source: new MediaSource() });
    URL.revokeObjectURL(this.video.src);
    this.video.src = URL.createObjectURL(stream.source);
    if (key === null) return;
    try {
      const [preview] = await Promise.all([askOnce(`videos/${key}`), once(stream.source, "sourceopen")]);
      if (stream !== this.#stream) return;
      this.preview = preview;
      stream.source.duration = preview.frames / preview.fps;
      stream.buffer = stream.source.addSourceBuffer(CODEC);
      this.video.onloadedmetadata = () => this.seek(this.#time);
      this.#fill();
    } catch (error) {
      this.onTrouble(key, error);
    }
  }

  // Goes to the middle of a frame, where no rounding can show its neighbour.
  seek(time) {
    const last = (this.preview?.frames ?? Infinity) - 1;
    const frame = Math.max(0, Math.min(Math.floor(time * this.fps), last));
    this.#time = this.preview ? (frame + 0.5) / this.fps : Math.max(0, time);
    if (this.video.readyState) this.video.currentTime = this.#time;
  }

  play(until = Infinity) {
    this.stopAt = until;
    if (this.key !== null) this.video.play().catch(() => {}); // a pause or the next video came first
  }

  async prefetch(key, time) {
    try {
      const numbers = piecesAt(time, await askOnce(`videos/${key}`));
      for (const number of numbers.slice(0, 2)) await askOnce(`videos/${key}/${number}`);
    } catch {
      // It is reported when that video is opened.
    }
  }

  async #fill() {
    const { key, preview } = this;
    const stream = this.#stream;
    if (!stream?.buffer || stream.isFilling) return;
    stream.isFilling = true;
    const startOf = (number) => Math.min(number * preview.piece_frames, preview.frames) / preview.fps;
    const isLacking = (number) => {
      const [middle, held] = [(startOf(number) + startOf(number + 1)) / 2, stream.buffer.buffered];
      return !Array.from(held, (_, at) => held.start(at) <= middle && middle < held.end(at)).includes(true);
    };
    try {
      for (let number; (number = piecesAt(this.time, preview).find(isLacking)) !== undefined; ) {
        const piece = await askOnce(`videos/${key}/${number}`);
        if (stream !== this.#stream) return;
        stream.buffer.timestampOffset = startOf(number);
        stream.buffer.appendBuffer(piece);
        await once(stream.buffer, "updateend");
        if (isLacking(number)) throw new Error("This browser cannot play this part of the video.");
        // The browser shows the last frames only once it knows that no more will come.
        if (!isLacking(Math.ceil(preview.frames / preview.piece_frames) - 1)) stream.source.endOfStream();
      }
    } catch (error) {
      if (stream === this.#stream) this.onTrouble(key, error);
    }
    stream.isFilling = false;
  }
}
