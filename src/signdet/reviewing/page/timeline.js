// Draws a lane's spans between two times.

const SYMBOLS = { open: "?", kept: "✓", rejected: "✕" }; // so that colour is never the only sign
const TICKS = [0.5, 1, 2, 5, 10, 30, 60, 300, 600, 1800, 3600];
const colour = (name) => getComputedStyle(document.documentElement).getPropertyValue(`--${name}`);

export function clock(seconds, decimals = 2) {
  const rounded = Number(seconds.toFixed(decimals));
  const [hours, minutes] = [Math.floor(rounded / 3600), Math.floor(rounded / 60) % 60];
  const rest = (rounded % 60).toFixed(decimals).padStart(decimals ? decimals + 3 : 2, "0");
  return hours ? `${hours}:${String(minutes).padStart(2, "0")}:${rest}` : `${minutes}:${rest}`;
}

export function timeAt(canvas, event, [from, to]) {
  return from + (event.offsetX / canvas.clientWidth) * (to - from);
}

// `outlined` is the stretch that the keys act on.
export function draw(canvas, lane, [from, to], outlined, time, detailed) {
  const [width, height] = [canvas.clientWidth, canvas.clientHeight];
  [canvas.width, canvas.height] = [width * devicePixelRatio, height * devicePixelRatio];
  const pen = canvas.getContext("2d");
  pen.scale(devicePixelRatio, devicePixelRatio);
  const x = (seconds) => ((seconds - from) / (to - from)) * width;
  const barHeight = detailed ? height - 20 : height - 4;
  const bar = (start, end) => [x(start), 2, Math.max(x(end) - x(start), 1), barHeight];
  const shows = (start, end) => end > from && start < to;
  const colours = Object.fromEntries(["open", "kept", "rejected", "pause", "ink", "faint", "focus"].map((name) => [name, colour(name)]));

  pen.fillStyle = colours.pause;
  for (const pause of lane.pauses) if (shows(...pause)) pen.fillRect(...bar(...pause));
  Object.assign(pen, { font: "12px system-ui", textAlign: "center", textBaseline: "middle" });
  for (const { start, end, decision } of lane.spans) {
    if (!shows(start, end)) continue;
    const kind = decision === "rejected" ? decision : decision ? "kept" : "open";
    pen.fillStyle = colours[kind];
    pen.fillRect(...bar(start, end));
    if (x(end) - x(start) < 14) continue;
    pen.fillStyle = colours.ink;
    pen.fillText(SYMBOLS[kind], x((Math.max(start, from) + Math.min(end, to)) / 2), 3 + barHeight / 2);
  }
  if (detailed) {
    const step = TICKS.find((one) => x(from + one) > 80) ?? 7200;
    pen.fillStyle = colours.faint;
    for (let tick = Math.ceil(from / step) * step; tick < to; tick += step) {
      pen.fillRect(x(tick), barHeight + 2, 1, 4);
      if (x(tick) > 20 && x(tick) < width - 20) pen.fillText(clock(tick, step < 1 ? 1 : 0), x(tick), height - 6);
    }
  }
  Object.assign(pen, { strokeStyle: colours.ink, lineWidth: 2, fillStyle: colours.focus });
  if (outlined) pen.strokeRect(...bar(...outlined));
  pen.fillRect(x(time) - 1, 0, 2, height);
}
