// The interactive map, from the data of chart.py. Plotly draws it; this chooses the rows.

async function startChart(root) {
  const { start, axes, status, statuses, colors, columns } = await unpack(root).json();
  const [controls, plot, legend, values] = [".controls", ".plot", ".legend", ".values"].map((it) => root.querySelector(it));
  const held = new Map(axes.map((axis) => [axis, axis.codes[start]]));
  let [x, y] = axes, color = colors[0], cursor = start, rows = [], isGrid = false, size = {};

  // Plotly reads tags in its text.
  const escaped = (text) => text.replace(/&/g, "&amp;").replace(/</g, "&lt;").replace(/>/g, "&gt;");
  const place = (axis, row) => axis.places[axis.codes[row]];
  const heldAxes = () => axes.filter((axis) => axis.gridded && axis !== x && axis !== y);

  /** A row's number, or else the swatch that it takes. */
  function shade(row) {
    const kind = statuses[status[row]], { label, values } = columns[color.column], value = values[row];
    if (kind.failed || value === null) return kind;
    if (color.fills) return { label: `${label} ${value}`, fill: color.fills[value], symbol: "" };
    return color.range && typeof value === "number" ? value : kind;
  }

  function select(text, labels, chosen, change, className = "") {
    const menu = make("select", { className }, ...labels.map((label) => make("option", {}, label)));
    menu.selectedIndex = chosen;
    menu.onchange = () => {
      const position = [...controls.querySelectorAll("select")].indexOf(menu);
      change(menu.selectedIndex);
      draw();
      controls.querySelectorAll("select")[position].focus();
    };
    return make("label", {}, text, menu);
  }

  function drawControls() {
    const names = axes.map((axis) => axis.label);
    const across = select("across", names, axes.indexOf(x), (n) => ([x, y] = [axes[n], axes[n] === y ? x : y]));
    const up = select("up", names, axes.indexOf(y), (n) => ([x, y] = [axes[n] === x ? y : x, axes[n]]));
    controls.replaceChildren(
      ...(y ? [across, up] : []),
      select(y ? "colour" : "result", colors.map((it) => columns[it.column].label), colors.indexOf(color), (n) => (color = colors[n])),
      ...heldAxes().map((axis) => select(`at ${axis.label}`, axis.texts, held.get(axis), (n) => held.set(axis, n), "held")),
    );
  }

  function axisLayout(axis) {
    const stride = Math.ceil(axis.places.length / 10), some = (list) => list.filter((_, n) => n % stride === 0);
    const isTicked = axis.kind === "rank" || (axis.gridded && stride === 1);
    const ticks = isTicked ? { tickvals: some(axis.places), ticktext: some(axis.texts).map(escaped) } : {};
    return {
      title: { text: escaped(axis.label) }, type: "linear", ...(axis.kind === "log" ? logTicks(some(axis.places)) : ticks),
      automargin: true, fixedrange: true, zeroline: false, showgrid: !isGrid, ticks: "outside", exponentformat: "e",
    };
  }

  /** Round numbers near these logarithms. */
  function logTicks(logarithms) {
    const numbers = logarithms.map((each) => +(10 ** each).toPrecision(2));
    return { tickvals: numbers.map(Math.log10), ticktext: numbers.map(String) };
  }

  /** The borders of the cells along an axis. */
  function edges({ places }) {
    const padded = [2 * places[0] - places[1], ...places, 2 * places.at(-1) - places.at(-2)];
    return padded.slice(1).map((each, n) => (each + padded[n]) / 2);
  }

  function cells(some, read) {
    const grid = y.places.map(() => x.places.map(() => null));
    for (const row of some) grid[y.codes[row]][x.codes[row]] = read(row);
    return grid;
  }

  function traces() {
    const numbered = rows.filter((row) => typeof shade(row) === "number"), others = rows.filter((row) => shade(row).fill);
    const kinds = [...new Map(others.map((row) => [shade(row).label, shade(row)])).values()];
    kinds.sort((a, b) => a.label.localeCompare(b.label, "en", { numeric: true }));
    const rank = (row) => kinds.findIndex((kind) => kind.label === shade(row).label);
    const scaled = (row) => (color.log ? Math.log10(shade(row)) : shade(row));
    const swatch = (kind) => make("span", { style: `background: ${kind.fill}` }, isGrid ? kind.symbol : "");
    legend.replaceChildren(...kinds.map((kind) => make("li", {}, swatch(kind), kind.label)));
    if (isGrid) {
      const hasRoom = x.places.length <= (size.width ?? plot.clientWidth) / 18 && y.places.length <= 24;
      const heatmap = (some, read) => ({
        type: "heatmap", x: edges(x), y: edges(y), z: cells(some, read), customdata: cells(some, Number),
        xgap: +hasRoom, ygap: +hasRoom, hoverinfo: "none", hoverongaps: false,
      });
      const symbols = { text: cells(others, (row) => shade(row).symbol).map((line) => line.map((it) => it ?? "")), texttemplate: "%{text}", textfont: { color: "#555", size: 11 } };
      const colorscale = kinds.flatMap((kind, n) => [[n / kinds.length, kind.fill], [(n + 1) / kinds.length, kind.fill]]);
      return [
        others.length && { ...heatmap(others, rank), ...(hasRoom && symbols), colorscale, zmin: -0.5, zmax: kinds.length - 0.5, showscale: false },
        numbered.length && { ...heatmap(numbered, scaled), coloraxis: "coloraxis" },
      ];
    }
    const markers = (some, up, marker) => ({
      type: "scatter", mode: "markers", x: some.map((row) => place(x, row)), y: some.map(up), customdata: some, hoverinfo: "none",
      marker: { size: Math.max(4, Math.min(12, 200 / Math.sqrt(rows.length))), ...marker },
    });
    const pale = { color: others.map((row) => shade(row).fill), line: { color: "#777", width: 0.6 } };
    if (y) {
      const up = (row) => place(y, row);
      return [markers(others, up, pale), numbered.length && markers(numbered, up, { color: numbered.map(scaled), coloraxis: "coloraxis" })];
    }
    // Along one axis the value is up, over a strip of the rows that have none.
    return [others.length && { ...markers(others, rank, pale), yaxis: "y2" }, numbered.length && markers(numbered, shade, { color: "#0072b2" })];
  }

  function colorAxis(title) {
    const [cmin, cmax] = color.range.map(color.log ? Math.log10 : Number);
    const ticking = color.log ? logTicks([0.05, 0.35, 0.65, 0.95].map((share) => cmin + share * (cmax - cmin))) : { exponentformat: "e" };
    return { cmin, cmax, colorscale: "Viridis", colorbar: { title: { text: title, side: "right" }, thickness: 12, outlinewidth: 0, ...ticking } };
  }

  function draw() {
    const fixed = heldAxes(), title = escaped(columns[color.column].label);
    rows = [...status.keys()].filter((row) => fixed.every((axis) => axis.codes[row] === held.get(axis)));
    isGrid = Boolean(y) && axes.every((axis) => axis.gridded);
    const data = traces().filter(Boolean), strip = data.some((it) => it.yaxis), both = strip && data.length > 1;
    const layout = {
      ...size, margin: { l: 40, r: 8, t: 8, b: 40 }, showlegend: false, hovermode: "closest", dragmode: false,
      font: { family: getComputedStyle(root).fontFamily, color: "#1f2428" },
      xaxis: { ...axisLayout(x), anchor: strip ? "y2" : "y" },
      yaxis: y ? axisLayout(y) : { title: { text: title }, domain: [both ? 0.2 : 0, 1], automargin: true, fixedrange: true, exponentformat: "e" },
      ...(strip && { yaxis2: { domain: [0, both ? 0.14 : 1], visible: false, fixedrange: true } }),
      ...(color.range && { coloraxis: colorAxis(title) }),
    };
    drawControls();
    const alike = (row) => [x, y].every((axis) => !axis || axis.codes[row] === axis.codes[cursor]);
    cursor = rows.includes(cursor) ? cursor : (rows.find(alike) ?? rows[0] ?? cursor);
    const drawn = Plotly.react(plot, data, layout, { displayModeBar: false, responsive: true });
    point(cursor);
    return drawn;
  }

  /** Put the cursor on a row, and list its values. */
  function point(row) {
    cursor = row;
    const pair = (label, text, className = "") => [make("dt", { className }, label), make("dd", { className }, text ?? "–")];
    values.replaceChildren(
      ...axes.flatMap((axis) => pair(axis.label, axis.texts[axis.codes[row]], "axis")),
      ...columns.flatMap(({ label, values }) => pair(label, values[row])),
    );
    const trace = plot.data.find((it) => it.customdata.flat().includes(row));
    if (!trace || size.width) return;
    for (const axis of [x, y]) if (axis) held.set(axis, axis.codes[row]);
    const up = y ? place(y, row) : trace.y[trace.customdata.indexOf(row)];
    const ring = (color, width) => ({
      type: "circle", xsizemode: "pixel", ysizemode: "pixel", xanchor: place(x, row), yanchor: up, yref: trace.yaxis ?? "y",
      x0: -7, x1: 7, y0: -7, y1: 7, line: { color, width },
    });
    Plotly.relayout(plot, { shapes: [ring("white", 5), ring("#d55e00", 2.5)] });
  }

  plot.onkeydown = (event) => {
    const [along, step] = { ArrowLeft: [x, -1], ArrowRight: [x, 1], ArrowDown: [y ?? x, -1], ArrowUp: [y ?? x, 1] }[event.key] ?? [];
    if (!along) return;
    event.preventDefault();
    const other = along === x ? y : x;
    const line = rows.filter((row) => !isGrid || other.codes[row] === other.codes[cursor]);
    line.sort((a, b) => along.codes[a] - along.codes[b]);
    point(line[line.indexOf(cursor) + step] ?? cursor);
  };
  addEventListener("beforeprint", () => ((size = { width: 640, height: 380 }), draw()));
  addEventListener("afterprint", () => ((size = {}), draw()));

  await draw();
  for (const name of ["plotly_hover", "plotly_click"]) {
    plot.on(name, ({ points: [{ customdata }] }) => customdata != null && customdata !== cursor && point(customdata));
  }
  root.classList.add("ready");
}
