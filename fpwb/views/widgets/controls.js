// The sidebar: a control for each parameter, and the explorer's buttons and tables.

const PLAY_INTERVAL_MS = 400;
const PLAY_POLL_INTERVAL_MS = 50;

function createCheckbox({ label }, setValue) {
  const input = createElement("input", { type: "checkbox", onchange: () => setValue(input.checked) });
  return {
    node: createElement("label.control.checkbox", {}, input, label),
    update: ({ value }) => (input.checked = value),
  };
}

function createSelect({ label, choices, labels }, setValue) {
  const select = createElement("select", {}, ...labels.map((text) => new Option(text)));
  select.onchange = () => setValue(choices[select.selectedIndex]);
  return {
    node: createElement("label.control", {}, createElement("span.label", {}, label), select),
    update: ({ value }) => (select.selectedIndex = choices.indexOf(value)),
  };
}

/** A number input and, unless the range is too wide, a slider. */
function createSlider({ kind, label, tooltip, unit, logarithmic }, setValue) {
  const toSlider = logarithmic ? Math.log10 : Number;
  const fromSlider = logarithmic ? (exponent) => Number((10 ** exponent).toPrecision(2)) : Number;
  const input = createNumberInput(tooltip, setValue);
  const slider = createElement("input", { type: "range", ariaLabel: label, hidden: kind !== "slider" });
  input.ariaLabel = `${label}, typed`;
  slider.oninput = () => setValue((input.valueAsNumber = fromSlider(slider.value)));
  const parts = [createElement("span.label", {}, label), input, createElement("span.unit", {}, unit), slider];
  return {
    node: createElement("div.control", {}, ...parts),
    update({ value, low, high, step }) {
      Object.assign(slider, { min: toSlider(low), max: toSlider(high), step: logarithmic ? 0.05 : step });
      slider.value = toSlider(value);
      setInputValue(input, value);
      input.style.minWidth = `${input.value.length + 1.5}ch`;
    },
  };
}

/** A button that advances a slider, by one step after each is displayed. At the maximum, it restarts. */
function createPlayButton(slider) {
  let [timer, stepTime] = [null, 0];
  const setPosition = (value) => {
    slider.value = value;
    slider.oninput();
    stepTime = performance.now();
  };
  const stopPlayback = () => {
    clearInterval(timer);
    timer = null;
    node.textContent = "Play";
  };
  const isAtEnd = () => slider.value === slider.max;
  const node = createButton("Play", "Play the steps in order", () => {
    if (timer) return stopPlayback();
    if (isAtEnd()) setPosition(slider.min);
    node.textContent = "Pause";
    timer = setInterval(() => {
      if (node.closest("[aria-busy=true]")) stepTime = performance.now();
      else if (isAtEnd() || !node.isConnected) stopPlayback();
      else if (performance.now() - stepTime >= PLAY_INTERVAL_MS) setPosition(slider.valueAsNumber + 1);
    }, PLAY_POLL_INTERVAL_MS);
  });
  return node;
}

function createControl(spec, isAnimated, send) {
  const createInput = { checkbox: createCheckbox, select: createSelect }[spec.kind] ?? createSlider;
  const { node, update } = createInput(spec, (value) => send("set", { name: spec.name, value }));
  node.dataset.name = spec.name;
  if (isAnimated) node.firstChild.after(createPlayButton(node.querySelector("[type=range]")));
  return {
    node,
    update(control) {
      update(control);
      node.title = control.disabled ? `${control.tooltip}\nDisabled: ${control.disabled}` : control.tooltip;
      node.classList.toggle("fpwb-disabled", Boolean(control.disabled));
      node.classList.toggle("fpwb-changed", control.changed && control.group !== null);
      for (const input of node.querySelectorAll("input, select")) input.disabled = Boolean(control.disabled);
    },
  };
}

function createTable(caption, { columns, data }) {
  const createRow = (tag, cells) =>
    createElement("tr", {}, ...cells.map((cell) => createElement(tag, {}, cell ?? "–")));
  const rows = data.map((cells) => createRow("td", cells));
  return createElement("table", {}, createElement("caption", {}, caption), createRow("th", columns), ...rows);
}

function createSidebar(send) {
  const makeHandler = (name) => () => send("button", { name });
  const reset = createButton("Reset", "Restore the initial settings", makeHandler("reset"));
  const paper = createButton("Paper's settings", "Use the published values", makeHandler("use_paper"));
  const [main, advanced, actions, tables] = ["main-controls", "advanced-controls", "actions", "tables"].map(
    (name) => createElement(`div.${name}`),
  );
  const summary = createElement("summary", { title: "Advanced settings" });
  const details = createElement("details.advanced", {}, summary, advanced);
  let controls = [];

  const rebuildControls = (state) => {
    controls = state.controls.map((spec) => createControl(spec, spec.name === state.animated, send));
    main.replaceChildren();
    advanced.replaceChildren();
    state.controls.forEach(({ group }, index) => {
      if (group && group !== state.controls[index - 1]?.group)
        advanced.append(createElement("h4", {}, group));
      (group === null ? main : advanced).append(controls[index].node);
    });
    actions.replaceChildren(
      ...state.buttons.map((spec) => createButton(spec.label, spec.tooltip, makeHandler(spec.name))),
    );
    details.hidden = !advanced.children.length;
  };
  const showTables = runOnChange((contents) =>
    tables.replaceChildren(...Object.entries(contents).map((entry) => createTable(...entry))),
  );

  let title = null;
  return {
    node: createElement(
      "aside.sidebar",
      {},
      createElement("div.presets", {}, reset, paper),
      main,
      actions,
      tables,
      details,
    ),
    update(state) {
      if (state.title !== title) rebuildControls(state);
      title = state.title;
      state.controls.forEach((control, index) => controls[index].update(control));
      state.buttons.forEach(({ tooltip, disabled: reason }, index) => {
        const title = reason ? `${tooltip}\nDisabled: ${reason}` : tooltip;
        Object.assign(actions.children[index], { title, disabled: Boolean(reason) });
      });
      const changedCount = advanced.querySelectorAll(".fpwb-changed").length;
      summary.textContent = changedCount ? `More settings (${changedCount} changed)` : "More settings";
      paper.hidden = state.isPaper === null;
      paper.title = `Use the published value of every setting${state.paper ? `, from ${PAPERS[state.paper]}` : ""}`;
      paper.ariaPressed = state.isPaper;
      showTables(state.tables);
    },
  };
}
