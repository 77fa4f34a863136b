// Times in the reader's zone, and countdowns by the server's clock, which is the one that deadlines use.

import { byId, on } from "./page.js";

const SOON_S = 15 * 60;
const skew = Date.parse(byId("desk").dataset.now) - Date.now();
const exactly = new Intl.DateTimeFormat(undefined, {
  ...{ day: "numeric", month: "short", year: "numeric" },
  ...{ hour: "numeric", minute: "2-digit", timeZoneName: "short" },
});

function span(seconds, { precise }) {
  const [days, hours, minutes] = [seconds / 86_400, (seconds / 3600) % 24, (seconds / 60) % 60].map(Math.floor);
  const pair = (large, small) => (precise ? `${large} ${small}` : large);
  if (days) return pair(`${days}d`, `${hours}h`);
  if (hours) return pair(`${hours}h`, `${minutes}m`);
  if (seconds >= SOON_S) return `${minutes}m`;
  return minutes ? pair(`${minutes}m`, `${Math.floor(seconds % 60)}s`) : `${Math.floor(seconds)}s`;
}

const styles = {
  at: (_, moment) => exactly.format(moment),
  left: (ahead) => (ahead > 0 ? `${span(ahead, { precise: true })} left` : "due"),
  in: (ahead) => (ahead > 0 ? `in ${span(ahead, { precise: true })}` : "now"),
  ago: (ahead) => (ahead > -60 ? "just now" : `${span(-ahead, { precise: false })} ago`),
};

function tick() {
  if (document.hidden) return;
  for (const time of document.querySelectorAll("time[data-style]")) {
    const moment = Date.parse(time.dateTime);
    const ahead = (moment - Date.now() - skew) / 1000;
    const text = styles[time.dataset.style](ahead, moment);
    if (time.textContent === text) continue;
    time.firstChild.data = text;
    time.title ||= exactly.format(moment);
    time.classList.toggle("soon", ["left", "in"].includes(time.dataset.style) && ahead < SOON_S);
  }
}

tick();
setInterval(tick, 1000);
for (const type of ["htmx:afterSettle", "desk:drawn", "visibilitychange"]) on(type, tick);
