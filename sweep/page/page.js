// What the parts share, and their start. A user's text enters the document only as a text node.

/** The stream of an element's `data-packed`, which is gzip in base 64. */
function unpack(element) {
  const bytes = Uint8Array.from(atob(element.dataset.packed), (char) => char.charCodeAt(0));
  return new Response(new Blob([bytes]).stream().pipeThrough(new DecompressionStream("gzip")));
}

function make(tag, properties = {}, ...children) {
  const element = Object.assign(document.createElement(tag), properties);
  element.append(...children);
  return element;
}

for (const button of document.querySelectorAll(".download")) {
  button.onclick = async () => {
    const file = new Blob([await unpack(button).arrayBuffer()], { type: "application/octet-stream" });
    make("a", { href: URL.createObjectURL(file), download: button.dataset.name }).click();
  };
}
document.querySelectorAll(".player").forEach(startPlayer);
document.querySelectorAll(".chart").forEach(startChart);
