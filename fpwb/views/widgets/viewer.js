// The image viewer. It reports clicks and drags from the mouse or the keyboard, and zooms and pans.
// A position is [x, y] in fractions of the image. A zoom is previewed by scaling the last frame,
// until the kernel sends a frame at full resolution.

const NO_ZOOM = { left: 0, top: 0, size: 1 };
const MIN_ZOOM_SIZE = 1 / 24;
const ZOOM_STEP = 1.5;
const DRAG_THRESHOLD_PX = 4;
const KEY_STEP = { coarse: 0.012, fine: 0.002 };
const ARROWS = { ArrowLeft: [-1, 0], ArrowRight: [1, 0], ArrowUp: [0, -1], ArrowDown: [0, 1] };
const BASE_WIDTH_PX = 880; // of the kernel's frames at a scale of 1
const SCALE_RANGE = [0.6, 1.7];
const KEYBOARD_HELP =
  "Arrows move the cursor, Enter clicks, Page Down goes to the next panel, + and − zoom, Alt-arrows pan.";

/** Convert a position to fractions of a panel's box. */
function toPanelFractions([x, y], { box: [left, top, width, height] }) {
  return [(x - left) / width, (y - top) / height];
}

function getCenter({ box: [left, top, width, height] }) {
  return [left + width / 2, top + height / 2];
}

/** The kernel's last frame, with each panel scaled to its pending zoom. */
function createZoomableCanvas(send) {
  const canvas = createElement("canvas");
  const context = canvas.getContext("2d");
  const model = { frame: null, panels: [], pendingZooms: {} };
  const getZoom = (panel) => model.pendingZooms[panel.name] ?? panel.zoom;

  function drawFrame() {
    const { frame } = model;
    const { width, height } = frame;
    if (canvas.width !== width || canvas.height !== height) Object.assign(canvas, { width, height });
    context.drawImage(frame, 0, 0);
    context.fillStyle = "white";
    for (const panel of model.panels.filter(({ name, zoom }) => zoom && model.pendingZooms[name])) {
      const box = panel.box.map((fraction, axis) => fraction * (axis % 2 ? frame.height : frame.width));
      const [left, top, width, height] = box;
      const [renderedZoom, pendingZoom] = [panel.zoom, getZoom(panel)];
      context.save();
      context.beginPath();
      context.rect(...box);
      context.fill();
      context.clip();
      context.translate(left, top);
      context.scale(width / pendingZoom.size, height / pendingZoom.size);
      context.drawImage(
        frame,
        ...box,
        renderedZoom.left - pendingZoom.left,
        renderedZoom.top - pendingZoom.top,
        renderedZoom.size,
        renderedZoom.size,
      );
      context.restore();
    }
  }

  function setZoom(panel, { left, top, size }) {
    const zoom = { left: clamp(left, 0, 1 - size), top: clamp(top, 0, 1 - size), size };
    model.pendingZooms[panel.name] = zoom;
    drawFrame();
    send("zoom", { panel: panel.name, ...zoom });
  }

  return {
    canvas,
    getPanels: () => model.panels,
    findPanel: (position) =>
      model.panels.find((panel) =>
        toPanelFractions(position, panel).every((value) => value >= 0 && value <= 1),
      ),
    isZoomed: (panel) => panel?.zoom && getZoom(panel).size < 1,
    resetZoom: () => model.panels.filter(({ zoom }) => zoom).forEach((panel) => setZoom(panel, NO_ZOOM)),
    /** Zoom by `factor`, with `position` as the fixed point. */
    zoomPanel(panel, position, factor) {
      if (!panel?.zoom) return;
      const { left, top, size } = getZoom(panel);
      const [x, y] = toPanelFractions(position, panel);
      const nextSize = clamp(size / factor, MIN_ZOOM_SIZE, 1);
      const delta = size - nextSize;
      setZoom(panel, { left: left + x * delta, top: top + y * delta, size: nextSize });
    },
    panPanel(panel, [x, y]) {
      if (!panel?.zoom) return;
      const { left, top, size } = getZoom(panel);
      const [, , width, height] = panel.box;
      setZoom(panel, { left: left - (x * size) / width, top: top - (y * size) / height, size });
    },
    showFrame(frame, panels, isUpToDate) {
      model.frame?.close();
      Object.assign(model, { frame, panels }, isUpToDate ? { pendingZooms: {} } : {});
      drawFrame();
    },
  };
}

/** A press without movement is a click. A drag pans a zoomed panel, or else is sent to the explorer. */
function listenToPointer(view, cursor) {
  const { canvas } = view;
  let press = null;
  const getEventPosition = (event) => {
    const box = canvas.getBoundingClientRect();
    return [(event.clientX - box.left) / box.width, (event.clientY - box.top) / box.height];
  };
  canvas.onpointerdown = (event) => {
    if (event.button !== 0) return;
    canvas.setPointerCapture(event.pointerId);
    press = { x: event.clientX, y: event.clientY, position: getEventPosition(event), isDrag: false };
    press.panel = view.findPanel(press.position);
    cursor.moveTo(press.position, false);
  };
  canvas.onpointermove = (event) => {
    if (!press) return;
    press.isDrag ||= Math.hypot(event.clientX - press.x, event.clientY - press.y) > DRAG_THRESHOLD_PX;
    if (!press.isDrag) return;
    const position = getEventPosition(event);
    if (view.isZoomed(press.panel))
      view.panPanel(press.panel, [position[0] - press.position[0], position[1] - press.position[1]]);
    else if (view.findPanel(position)?.name === press.panel?.name) cursor.drag(position);
    press.position = position;
  };
  canvas.onpointerup = (event) => {
    if (press && !press.isDrag) cursor.click(press.position, event.shiftKey);
    press = null;
  };
  canvas.onpointercancel = () => (press = null);
  canvas.onmousedown = (event) => {
    event.stopPropagation(); // Shift-click would otherwise select notebook cells.
    event.preventDefault();
    canvas.focus({ preventScroll: true });
  };
  canvas.onwheel = (event) => {
    const position = getEventPosition(event);
    const isZoomGesture = event.ctrlKey || document.activeElement === canvas || canvas.closest(".fpwb-app");
    if (!isZoomGesture || !view.findPanel(position)?.zoom) return; // The notebook scrolls.
    event.preventDefault();
    view.zoomPanel(view.findPanel(position), position, ZOOM_STEP ** clamp(-event.deltaY / 100, -1, 1));
  };
}

/** Handle a key event. Returns whether the key is one of the viewer's shortcuts. */
function handleKey({ key, shiftKey, altKey, ctrlKey, metaKey }, view, cursor) {
  const position = cursor.getPosition();
  const panel = view.findPanel(position);
  if (ctrlKey || metaKey) return false;
  if (key in ARROWS) {
    const step = ARROWS[key].map((sign) => sign * (shiftKey ? KEY_STEP.fine : KEY_STEP.coarse));
    if (altKey) view.panPanel(panel, [-3 * step[0], -3 * step[1]]);
    else cursor.moveTo([clamp(position[0] + step[0], 0, 1), clamp(position[1] + step[1], 0, 1)]);
  } else if (key === "PageDown" || key === "PageUp") {
    const panels = view.getPanels();
    const nextPanel = panels.at((panels.indexOf(panel) + (key === "PageDown" ? 1 : -1)) % panels.length);
    if (nextPanel) cursor.moveTo(getCenter(nextPanel));
  } else if (key === "Enter" || key === " ") cursor.click(position, shiftKey);
  else if (key === "+" || key === "=") view.zoomPanel(panel, position, ZOOM_STEP);
  else if (key === "-") view.zoomPanel(panel, position, 1 / ZOOM_STEP);
  else if (key === "0") view.resetZoom();
  else return false;
  return true;
}

function createViewer(send) {
  const view = createZoomableCanvas(send);
  const { canvas } = view;
  const crosshair = createElement("div.crosshair", { hidden: true });
  const viewport = createElement("div.viewport", {}, canvas, crosshair);
  const hint = createElement("p.hint");
  let [state, cursorPosition, latestVersion] = [{}, null, 0];

  const cursor = {
    getPosition: () =>
      cursorPosition ?? (view.getPanels().length ? getCenter(view.getPanels()[0]) : [0.5, 0.5]),
    moveTo(position, byKeyboard = true) {
      cursorPosition = position;
      crosshair.hidden = !byKeyboard;
      Object.assign(crosshair.style, { left: `${100 * position[0]}%`, top: `${100 * position[1]}%` });
      hint.textContent = byKeyboard ? KEYBOARD_HELP : state.hint;
    },
    click: (position, shift) => state.clickable && send("click", { position, shift }),
    drag: (position) => state.draggable && send("drag", { position }),
  };
  listenToPointer(view, cursor);
  Object.assign(canvas, { tabIndex: 0, role: "application", ariaDescription: KEYBOARD_HELP });
  canvas.onfocus = () => cursor.moveTo(cursor.getPosition(), canvas.matches(":focus-visible"));
  canvas.onblur = () => cursor.moveTo(cursor.getPosition(), false);
  canvas.onkeydown = (event) => {
    if (handleKey(event, view, cursor)) event.preventDefault();
  };

  // Request the screen's resolution for sharp text, within limits that keep rendering fast.
  const requestScale = runOnChange((scale) => send("resize", { scale }));
  new ResizeObserver(() => {
    const scale = (viewport.clientWidth * devicePixelRatio) / BASE_WIDTH_PX;
    if (scale) requestScale(clamp(scale, ...SCALE_RANGE));
  }).observe(viewport);

  const makeZoomHandler = (factor) => () => {
    const cursorPanel = view.findPanel(cursor.getPosition());
    const panel = cursorPanel?.zoom ? cursorPanel : view.getPanels().find(({ zoom }) => zoom);
    if (panel) view.zoomPanel(panel, panel === cursorPanel ? cursor.getPosition() : getCenter(panel), factor);
  };
  const tools = createElement(
    "div.zoom",
    {},
    createButton("−", "Zoom out", makeZoomHandler(1 / ZOOM_STEP)),
    createButton("+", "Zoom in (or use the wheel). Then drag to pan.", makeZoomHandler(ZOOM_STEP)),
    createButton("Fit", "Reset the zoom of every panel", view.resetZoom),
  );

  return {
    node: viewport,
    hint,
    tools,
    async update(nextState, jpeg, isUpToDate) {
      if (nextState.title !== state.title) cursorPosition = null;
      state = nextState;
      const version = ++latestVersion;
      const frame = await createImageBitmap(new Blob([jpeg], { type: "image/jpeg" }));
      if (version !== latestVersion) return frame.close();
      view.showFrame(frame, state.panels, isUpToDate());
      canvas.ariaLabel = state.title;
      canvas.classList.toggle("fpwb-clickable", state.clickable);
      tools.hidden = !state.panels.some(({ zoom }) => zoom);
      if (crosshair.hidden) hint.textContent = state.hint;
      canvas.dispatchEvent(new Event("fpwb-drawn", { bubbles: true }));
    },
  };
}
