// The widget's scripts are concatenated into one module, in the order that frame.py lists them.
// Each component is a function that creates its elements once and returns { node, update }.

/** Create an element. `tag` may include classes, as in "div.row". Strings become text nodes, never HTML. */
function createElement(tag, properties = {}, ...children) {
  const [name, ...classes] = tag.split(".");
  const node = Object.assign(document.createElement(name), properties);
  node.classList.add(...classes.map((className) => `fpwb-${className}`));
  node.append(...children);
  return node;
}

function createButton(label, tooltip, onclick) {
  return createElement("button", { type: "button", title: tooltip, onclick }, label);
}

/** A button that opens a popup, which closes on Escape or when it loses focus. */
function createDropdown(label, tooltip, ...children) {
  const summary = createElement("summary", { title: tooltip }, label);
  const node = createElement(
    "details.dropdown",
    {},
    summary,
    createElement("div.popup", { tabIndex: -1 }, ...children),
  );
  node.addEventListener("focusout", (event) => {
    if (document.hasFocus() && !node.contains(event.relatedTarget)) node.open = false;
  });
  node.onkeydown = (event) => {
    if (event.key !== "Escape") return;
    node.open = false;
    summary.focus();
  };
  return node;
}

/** Wrap `rebuild` so that it runs only when its argument changes, which preserves the focus. */
function runOnChange(rebuild) {
  let previousJson;
  return (content) => {
    const json = JSON.stringify(content);
    if (json !== previousJson) rebuild(content);
    previousJson = json;
  };
}

/** Set an input's value, unless the user is typing in it. */
function setInputValue(input, value) {
  if (!input.dataset.typing && input.value !== String(value)) input.value = value;
}

/** A number input that calls `onCommit` on its change event. */
function createNumberInput(tooltip, onCommit) {
  const input = createElement("input.number", { type: "number", title: tooltip, step: "any" });
  input.oninput = () => (input.dataset.typing = "yes");
  input.onblur = () => delete input.dataset.typing;
  input.onchange = () => {
    delete input.dataset.typing;
    if (input.value !== "") onCommit(input.valueAsNumber);
  };
  return input;
}

function clamp(value, low, high) {
  return Math.min(Math.max(value, low), high);
}
