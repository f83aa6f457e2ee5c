// The player, from the data of clips.py. Lengths come in thousandths.

const BACKGROUND = "#f3f4f5", INK = "#333333", HUES = ["#d55e00", "#0072b2", "#009e73", "#cc79a7"];

function stroke(pen, points, color, width) {
  pen.beginPath();
  points.forEach(([x, y]) => pen.lineTo(x, y));
  Object.assign(pen, { strokeStyle: color, lineWidth: width, lineJoin: "round" }).stroke();
}

function disc(pen, [x, y], radius, color, flattening = 1) {
  pen.beginPath();
  pen.ellipse(x, y, radius, radius * flattening, 0, 0, 2 * Math.PI);
  Object.assign(pen, { fillStyle: color }).fill();
}

/** A mesh over a grid on the floor, through a depth buffer. The camera follows it. */
function paintSolid(pen, size, scene, { frame, exposure }) {
  const [x, y, z, ax, ay, az, cx, cy, cz] = scene.poses[frame].map((each) => each / 1000);
  const [bx, by, bz] = [cy * az - cz * ay, cz * ax - cx * az, cx * ay - cy * ax];
  const { bowl, slope } = scene, unit = size / 2.9, sin = Math.sin(0.35), cos = Math.cos(0.35);
  const floor = (x, y) =>
    bowl ? bowl * Math.cos(slope) - Math.sqrt(bowl ** 2 - (x - bowl * Math.sin(slope)) ** 2 - y ** 2) : -x * Math.tan(slope);
  const ground = floor(x, y) || 0, aim = Math.max(ground + 0.75, z - 0.3);
  const project = (px, py, pz) => [
    size / 2 + unit * (px - x), size / 2 - unit * ((py - y) * sin + (pz - aim) * cos), unit * ((pz - aim) * sin - (py - y) * cos),
  ];

  const steps = Array.from({ length: 13 }, (_, n) => n / 2 - 3), [gx, gy] = [x, y].map((each) => Math.round(2 * each) / 2);
  const onFloor = (dx, dy) => project(gx + dx, gy + dy, floor(gx + dx, gy + dy));
  for (const a of steps) {
    stroke(pen, steps.map((b) => onFloor(a, b)), "#d8dcdf", 1.5);
    stroke(pen, steps.map((b) => onFloor(b, a)), "#d8dcdf", 1.5);
  }
  for (const radius of [0.75, 0.6, 0.45]) disc(pen, project(x, y, ground), radius * unit, "#0000000d", sin);

  const points = scene.vertices.map((vertex) => {
    const [u, v, w] = vertex.map((each) => each / 10000);
    return [...project(x + u * ax + v * bx + w * cx, y + u * ay + v * by + w * cy, z + u * az + v * bz + w * cz), u, v];
  });
  // Quarters in two colours show the spin. They blend when it is too fast to follow.
  const contrast = Math.max(0, 1 - (scene.rates[frame] * exposure) / 1.5);
  const tones = [1, -1].map((sign) => [226 + 14 * sign * contrast, 158 + 48 * sign * contrast, 92 + 62 * sign * contrast]);
  const image = pen.getImageData(0, 0, size, size), pixels = image.data, depths = new Float32Array(size * size).fill(-Infinity);
  for (const face of scene.faces) {
    const p = points[face[0]], q = points[face[1]], r = points[face[2]];
    const ux = q[0] - p[0], uy = q[1] - p[1], uz = q[2] - p[2], vx = r[0] - p[0], vy = r[1] - p[1], vz = r[2] - p[2];
    const nx = uy * vz - uz * vy, ny = uz * vx - ux * vz, area = ux * vy - uy * vx;
    if (area >= 0) continue; // it faces away
    const light = 0.7 + (0.38 * (0.45 * nx + 0.55 * ny - 0.7 * area)) / Math.hypot(nx, ny, area);
    const first = (n) => Math.max(0, Math.ceil(Math.min(p[n], q[n], r[n]))), last = (n) => Math.min(size - 1, Math.max(p[n], q[n], r[n]));
    for (let row = first(1), bottom = last(1), left = first(0), right = last(0); row <= bottom; row++) {
      for (let column = left; column <= right; column++) {
        const dx = column - p[0], dy = row - p[1], s = (dx * vy - dy * vx) / area, t = (ux * dy - uy * dx) / area;
        const index = row * size + column, depth = p[2] + s * uz + t * vz;
        if (s < -1e-6 || t < -1e-6 || s + t > 1 + 1e-6 || depth <= depths[index]) continue;
        depths[index] = depth;
        const u = p[3] + s * (q[3] - p[3]) + t * (r[3] - p[3]), v = p[4] + s * (q[4] - p[4]) + t * (r[4] - p[4]);
        for (let n = 0; n < 3; n++) pixels[4 * index + n] = light * tones[+(u * v > 0)][n];
      }
    }
  }
  pen.putImageData(image, 0, 0);
}

/** Discs with trails, among walls. */
function paintFlat(pen, size, scene, { frame }) {
  const project = ([x, y]) => [(size / 2) * (1 + x / 1000 - scene.middle[0]), (size / 2) * (1 - y / 1000 + scene.middle[1])];
  const cos = Math.cos(scene.turns[frame] / 1000), sin = Math.sin(scene.turns[frame] / 1000);
  stroke(pen, scene.wall.map(([x, y]) => project([x * cos - y * sin, x * sin + y * cos])), INK, 4);
  const past = scene.centres.slice(Math.max(0, frame - scene.trails[frame]), frame + 1);
  scene.centres[frame].forEach((centre, n) => {
    const hue = HUES[n % HUES.length], inSight = past.map((each) => each[n]).filter(([x]) => x < 1e9);
    stroke(pen, inSight.map(project), `${hue}66`, 3);
    disc(pen, project(centre), Math.max(5, (scene.radius * size) / 2), hue);
  });
}

/** Points in a hue for each group, interpolated between snapshots. */
function paintCloud(pen, size, { times, points, radii, groups, edges, count }, { time }) {
  const project = ([x, y]) => [(size / 2) * (1 + x / 1000), (size / 2) * (1 - y / 1000)];
  const before = times.findLastIndex((each) => each <= time), after = Math.min(before + 1, times.length - 1);
  const share = (time - times[before]) / (times[after] - times[before] || Infinity);
  edges.forEach((edge) => stroke(pen, edge.map(project), "#999999", 2));
  points[before].forEach((from, n) => {
    const centre = project(from.map((each, axis) => each + share * (points[after][n][axis] - each)));
    const radius = Math.max(radii.length > 100 ? 1.5 : 5, (radii[n] * size) / 2000);
    disc(pen, centre, radius, `${HUES[groups[n] % HUES.length]}88`);
    if (radius > 3) Object.assign(pen, { strokeStyle: "#0004", lineWidth: 1 }).stroke();
  });
  if (radii.length === count) return;
  Object.assign(pen, { fillStyle: INK, font: `${size / 32}px sans-serif` });
  pen.fillText(`${radii.length.toLocaleString("en")} of ${count.toLocaleString("en")} points`, size / 40, size - size / 40);
}

async function startClip(root) {
  const { end, pace, speed, readouts, scene } = await unpack(root).json();
  const [canvas, slider, button, menu, readout] = ["canvas", "input", ".play", "select", ".readout"].map((it) => root.querySelector(it));
  const seconds = (time) => `${end >= 0.1 && end < 1e4 ? time.toFixed(end < 100 ? 3 : 1) : time.toPrecision(3)} s`;
  let played = 0, request = null; // the share of the run, and the next frame's request while it plays

  function paint(canvas, share, exposure = 0) {
    const pen = canvas.getContext("2d", { willReadFrequently: true }), frame = Math.round(share * (readouts.length - 1));
    Object.assign(pen, { fillStyle: BACKGROUND }).fillRect(0, 0, canvas.width, canvas.height);
    ({ solid: paintSolid, flat: paintFlat, cloud: paintCloud })[scene.kind](pen, canvas.width, scene, { frame, time: share * end, exposure });
    return `${seconds(share * end)}, ${readouts[frame]}`;
  }

  function show(share, exposure) {
    played = Math.min(share, 1);
    slider.value = played * slider.max;
    root.style.setProperty("--played", played);
    readout.textContent = slider.ariaValueText = paint(canvas, played, exposure);
  }

  function pause() {
    cancelAnimationFrame(request);
    [request, button.textContent] = [null, "Play"];
    show(played);
  }

  function play(now, before = now) {
    const elapsed = (Math.min(now - before, 100) / 1000) * pace * menu.value;
    show(played + elapsed / (end || 1), elapsed);
    if (played < 1) request = requestAnimationFrame((next) => play(next, now));
    else pause();
  }

  button.onclick = () => {
    if (request !== null) return pause();
    [played, button.textContent] = [played % 1, "Pause"];
    request = requestAnimationFrame(play);
  };
  slider.oninput = () => ((played = slider.value / slider.max), pause());
  addEventListener("beforeprint", () => {
    const stills = [0, 0.1, 0.2, 0.4, 0.7, 1].map((share) => {
      const still = make("canvas", { width: 360, height: 360 });
      paint(still, share);
      return make("div", {}, still, `${+(share * end).toPrecision(3)} s`);
    });
    root.querySelector(".stills").replaceChildren(...stills);
  });
  menu.value = speed;
  return pause;
}

async function startPlayer(root) {
  const clips = [...root.querySelectorAll(".clip")], buttons = [...root.querySelectorAll(".choices button")];
  const pauses = await Promise.all(clips.map(startClip));
  let chosen = 0;

  function choose(index) {
    for (const each of new Set([chosen, index])) pauses[each]();
    chosen = index;
    clips.forEach((clip, n) => clip.classList.toggle("chosen", n === index));
    buttons.forEach((button, n) => button.setAttribute("aria-pressed", n === index));
  }

  buttons.forEach((button, n) => (button.onclick = () => choose(n)));
  choose(0);
  root.classList.add("ready");
}
