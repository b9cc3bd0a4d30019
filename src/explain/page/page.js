// The address says what is shown: `#12/flow` is the control flow of function 12.

const byId = (id) => document.getElementById(id);
const all = (selector, root = main) => [...root.querySelectorAll(selector)];
const main = byId("main");
const links = [...byId("functions").children];
let current = null;
let view = "flow";
let selected = null;

async function unpack(index) {
  const bytes = Uint8Array.from(atob(byId(`packed-${index}`).textContent), (c) => c.charCodeAt(0));
  const stream = new Response(bytes).body.pipeThrough(new DecompressionStream("deflate"));
  return new Response(stream).text();
}

async function navigate() {
  const [number, named] = location.hash.slice(1).split("/");
  const changed = links.findIndex((link) => hasTag(link, "changed"));
  const index = /^\d+$/.test(number) && links[+number] ? +number : Math.max(changed, 0);
  if (!links[index]) return;
  view = named ?? view;
  if (index !== current) {
    current = index;
    const markup = await unpack(index);
    if (index !== current) return;
    // phid wrote this markup, and escaped all that came from the IR.
    main.innerHTML = markup;
    selected = null;
    links.forEach((link, at) => link.classList.toggle("on", at === index));
    links[index].scrollIntoView({ block: "nearest" });
  }
  if (!all("[data-view]").some((section) => section.dataset.view === view)) view = "flow";
  for (const element of all("[data-view], button[data-tab]")) {
    element.classList.toggle("on", (element.dataset.view ?? element.dataset.tab) === view);
  }
  // A graph starts as wide as its pane if it stays legible so, with its entry in sight.
  for (const graph of all(".on .graph:not([width])")) {
    const scale = graph.parentNode.clientWidth / graph.viewBox.baseVal.width;
    zoom(graph, Math.min(Math.max(scale, 0.7), 1));
    centre(graph.querySelector("g"));
  }
  if (selected !== null) select(selected);
}

function zoom(graph, scale) {
  const pane = graph.parentNode;
  const x = (pane.scrollLeft + pane.clientWidth / 2) / pane.scrollWidth;
  const y = (pane.scrollTop + pane.clientHeight / 2) / pane.scrollHeight;
  graph.setAttribute("width", Math.floor(graph.viewBox.baseVal.width * scale));
  graph.setAttribute("height", Math.floor(graph.viewBox.baseVal.height * scale));
  pane.scrollTo(x * pane.scrollWidth - pane.clientWidth / 2, y * pane.scrollHeight - pane.clientHeight / 2);
}

function zoomBy(step) {
  for (const graph of all(".on .graph")) {
    const { width, height } = graph.viewBox.baseVal;
    const pane = graph.parentNode;
    const whole = Math.min(pane.clientWidth / width, pane.clientHeight / height, 1);
    zoom(graph, step === "fit" ? whole : (graph.getAttribute("width") / width) * step);
  }
}

function centre(block) {
  const isNode = block instanceof SVGElement;
  block.scrollIntoView(isNode ? { block: "center", inline: "center" } : { block: "start" });
}

// Marks the block in every view, and brings it into sight everywhere but where it was clicked.
function select(name, clicked) {
  selected = name;
  const copies = [];
  for (const block of all("section [data-block]")) {
    if (!block.classList.toggle("selected", block.dataset.block === name)) continue;
    if (block !== clicked) centre(block);
    if (block.closest("[data-view=blocks]")) {
      const copy = block.cloneNode(true);
      copy.classList.remove("selected");
      copy.querySelector("h4").append(` · ${block.closest("[data-side]").dataset.side}`);
      copies.push(copy);
    }
  }
  byId("selected").replaceChildren(...(copies.length ? copies : [`${name} was made and removed again.`]));
}

function hasTag(link, tag) {
  return link.dataset.tags.split(" ").includes(tag);
}

function search() {
  const words = byId("search").value.toLowerCase().split(" ");
  const tag = byId("filter").value;
  for (const link of links) {
    const name = `@${link.firstChild.textContent.toLowerCase()}`;
    link.hidden = !words.every((word) => name.includes(word)) || (tag !== "" && !hasTag(link, tag));
  }
  byId("shown").textContent = `${links.filter((link) => !link.hidden).length} of ${links.length} shown`;
}

let dragged = 0;
main.addEventListener("pointerdown", () => (dragged = 0));
main.addEventListener("pointermove", ({ target, buttons, pointerType, movementX, movementY }) => {
  if (buttons !== 1 || pointerType !== "mouse") return;
  target.closest(".graph")?.parentNode.scrollBy(-movementX, -movementY);
  dragged += Math.abs(movementX) + Math.abs(movementY);
});
main.addEventListener("click", ({ target }) => {
  const control = target.closest("[data-tab], [data-zoom], [data-to], section [data-block]");
  if (!control || dragged > 5) return;
  const { tab, zoom: step, to, block } = control.dataset;
  if (tab) location.hash = `${current}/${tab}`;
  else if (step) zoomBy(step);
  else select(to ?? block, control);
});
byId("search").addEventListener("input", search);
byId("search").addEventListener("keydown", ({ key }) => {
  if (key === "Enter") links.find((link) => !link.hidden)?.click();
});
byId("filter").addEventListener("change", search);
addEventListener("hashchange", navigate);
search();
navigate();
