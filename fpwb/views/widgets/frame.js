// The widget's entry point: it assembles the components and communicates with the kernel.

const POLL_INTERVAL_MS = 1000;
const STATUS_DELAY_MS = 500; // A CSS transition with this delay would repaint the page on every request.
const CLOSE_DELAY_MS = 3000; // Moving a cell destroys its view and immediately creates another.
const TERMINAL_STATUSES = ["restarting", "autorestarting", "dead"];
const DISCONNECTED_MESSAGES = {
  app: "fpwb is not responding, so nothing is computed or saved. If it is still running, reload this page.",
  notebook:
    "The kernel is not responding, so nothing is computed or saved. Rerun the notebook up to this cell.",
};

/** The app's stage menu: grouped buttons in a wide window, and a select in a narrow window. */
function createStageMenu(send) {
  const list = createElement("nav.stages", { ariaLabel: "Stages" });
  const select = createElement("select.stage", { title: "The stage to show", hidden: true });
  const markStage = (name) => {
    select.value = name;
    for (const item of list.querySelectorAll("button")) item.ariaCurrent = item.name === name ? "page" : null;
  };
  const selectStage = (name) => {
    markStage(name);
    send("stage", { name });
  };
  select.onchange = () => selectStage(select.value);
  const setOptions = runOnChange((groups) => {
    for (const [label, stages] of Object.entries(groups)) {
      const createEntry = ({ name, title, about }) =>
        Object.assign(
          createButton(title, about, () => selectStage(name)),
          { name },
        );
      list.append(createElement("h4", {}, label), ...stages.map(createEntry));
      select.append(
        createElement("optgroup", { label }, ...stages.map((item) => new Option(item.title, item.name))),
      );
    }
  });
  return {
    list,
    select,
    selectStage,
    update({ stages, stage }) {
      list.hidden = select.hidden = !stages;
      setOptions(stages ?? {});
      markStage(stage);
    },
  };
}

function createSaveMenu(send) {
  const node = createDropdown("Save…", "Download the figure or the results");
  const createEntry = (label, suffix) =>
    createButton(label, `Download: ${label}`, () => {
      node.open = false;
      send("download", { suffix });
    });
  const setOptions = runOnChange((suffixes) => {
    const results = suffixes.map((suffix) => {
      const [subject, format] = suffix.split(".");
      return createEntry(`${subject[0].toUpperCase()}${subject.slice(1)} as ${format.toUpperCase()}`, suffix);
    });
    const figures = ["png", "svg", "pdf"].map((format) =>
      createEntry(`Figure as ${format.toUpperCase()}`, format),
    );
    node.lastChild.replaceChildren(...results, ...figures);
  });
  return {
    node,
    update({ downloads, update_error }) {
      node.hidden = Boolean(update_error);
      setOptions(downloads);
    },
  };
}

/** The app follows the system's theme until this is pressed. A notebook follows JupyterLab's. */
function createThemeButton(root) {
  root.style.colorScheme = localStorage.getItem("fpwb-theme") ?? "light dark";
  return createButton("◐", "Switch between the light and the dark theme", () => {
    const storedTheme = localStorage.getItem("fpwb-theme");
    const isDark = storedTheme ? storedTheme === "dark" : matchMedia("(prefers-color-scheme: dark)").matches;
    root.style.colorScheme = isDark ? "light" : "dark";
    localStorage.setItem("fpwb-theme", root.style.colorScheme);
  });
}

/** Sends requests to the kernel. The widget is busy until the response to the latest request arrives. */
function createClient(model, root) {
  let [pendingId, timer] = [null, null];
  const setBusy = (isBusy, isPartial) => {
    root.ariaBusy = isBusy;
    root.classList.toggle("fpwb-partial", isPartial);
    if (isBusy) return void (timer ??= setTimeout(() => root.classList.add("fpwb-slow"), STATUS_DELAY_MS));
    timer = clearTimeout(timer);
    root.classList.toggle("fpwb-slow", false);
  };
  return {
    setBusy,
    send(action, parameters = {}, buffers = []) {
      pendingId = Math.random();
      setBusy(true, false);
      model.send({ action, arguments: parameters, id: pendingId }, undefined, buffers);
    },
    isUpToDate() {
      if (model.get("state").requestId === pendingId) pendingId = null;
      return pendingId === null;
    },
  };
}

/** Returns a predicate for a lost kernel connection, if the front end exposes the kernel. */
function watchKernel(model) {
  const kernel = model.widget_manager?.kernel;
  let isTerminated = false;
  kernel?.statusChanged?.connect((_, status) => (isTerminated ||= TERMINAL_STATUSES.includes(status)));
  return () => isTerminated || (kernel?.connectionStatus ?? "connected") !== "connected";
}

/** The app's session is in sessionStorage, which belongs to one tab and survives a reload. */
function restoreSession({ sessionName }, send, help) {
  const session = JSON.parse(sessionStorage.getItem(sessionName));
  send("restore", session ?? {});
  if (!session) requestAnimationFrame(() => help.popover.showPopover());
}

function createLayout(root, { isApp, chooser, stages, viewer, sidebar, save, help, send }) {
  const parts = {
    title: createElement("h3"),
    about: createElement("p.about"),
    readout: createElement("div.readout", { role: "status" }),
    footnote: createElement("span.footnote"),
    action_error: createElement("p", { role: "alert" }),
    update_error: createElement("p.error.update-error", { role: "alert" }),
    code: createElement("pre", { title: "Python code that reproduces the result. Click to select all." }),
    progress: createElement("progress"),
    progressLabel: createElement("span"),
  };
  const brand = isApp ? [createElement("b.brand", {}, "fpwb"), stages.select] : [];
  const status = createElement("div.status", {}, parts.progressLabel, parts.progress);
  const dismissButton = createButton("✕", "Close this message", () => {
    parts.action_error.textContent = "";
    send("dismiss");
  });
  const errorBox = createElement("div.error.refusal", {}, parts.action_error, dismissButton);
  const code = createElement("details.code", { open: !isApp }, createElement("summary", {}, "Python"), parts.code);
  root.append(
    createElement("header", {}, ...brand, chooser.node, ...(isApp ? [createThemeButton(root)] : [])),
    stages.list,
    createElement(
      "section.main",
      {},
      createElement("div.heading", {}, parts.title, viewer.tools, save.node, help.button),
      parts.about,
      createElement("div.figure", {}, viewer.node, status, parts.update_error, errorBox),
      viewer.hint,
      parts.readout,
    ),
    sidebar.node,
    createElement("footer", {}, code, parts.footnote),
    help.popover,
  );
  return parts;
}

function renderView(model, el, isDisconnected) {
  const isApp = "stages" in model.get("state");
  const root = createElement(isApp ? "div.explorer.app" : "div.explorer");
  const { send, setBusy, isUpToDate } = createClient(model, root);
  const chooser = createChooser(model, send, (text) => (parts.action_error.textContent = text));
  const [stages, viewer, sidebar, save] = [createStageMenu, createViewer, createSidebar, createSaveMenu].map(
    (create) => create(send),
  );
  const help = createHelp(isApp ? stages.selectStage : null);
  const parts = createLayout(root, { isApp, chooser, stages, viewer, sidebar, save, help, send });
  const notice = createElement("p.error.disconnected", { role: "alert" });
  el.append(root);
  root.append(notice);
  if (isApp) restoreSession(model.get("state"), send, help);

  async function showState() {
    const state = model.get("state");
    // A response to an earlier request must not move a slider that the user is dragging.
    if (isUpToDate()) for (const part of [chooser, stages, sidebar, save]) part.update(state);
    if (isApp && isUpToDate()) sessionStorage.setItem(state.sessionName, JSON.stringify(state.session));
    for (const name of ["title", "action_error", "update_error", "code"]) parts[name].textContent = state[name];
    const seenTerms = new Set();
    const annotate = (text) => annotateTerms(text, state.paper, seenTerms);
    parts.readout.replaceChildren(
      ...state.readout.split("\n").map((line) => createElement("p", {}, ...annotate(line))),
    );
    parts.about.replaceChildren(...annotate(state.about));
    parts.footnote.textContent = formatFootnote(state);
    await viewer.update(state, model.get("image"), isUpToDate);
    const isPartial = model.get("state").pending_panels !== null;
    setBusy(!isUpToDate() || isPartial, isUpToDate() && isPartial);
  }

  function showProgress() {
    const { label, completed, total } = model.get("progress");
    parts.progressLabel.textContent = label ? `${label}: ${completed} of ${total}` : "Working…";
    if (label) Object.assign(parts.progress, { max: total, value: completed });
    else parts.progress.removeAttribute("value");
  }

  // JupyterLab would interpret arrows and letters as shortcuts for its cells.
  root.onkeydown = (event) => {
    if (!event.ctrlKey && !event.metaKey) event.stopPropagation();
  };
  root.ondragover = (event) => event.preventDefault();
  root.ondrop = (event) => {
    event.preventDefault();
    event.stopPropagation();
    if (!chooser.node.hidden) chooser.uploadFiles([...event.dataTransfer.files]);
  };
  const timer = setInterval(() => {
    notice.textContent = isDisconnected() ? DISCONNECTED_MESSAGES[isApp ? "app" : "notebook"] : "";
    for (const part of root.children) part.inert = part !== notice && isDisconnected();
  }, POLL_INTERVAL_MS);

  model.on("change:state change:image", coalesceCalls(showState));
  model.on("change:progress", showProgress);
  showProgress();
  showState();
  return () => clearInterval(timer);
}

/** Wrap `action` so that all calls in the same event loop iteration run it once. */
function coalesceCalls(action) {
  let promise = null;
  return () => {
    promise ??= Promise.resolve().then(() => {
      promise = null;
      action();
    });
  };
}

function downloadFile(message, buffers) {
  const link = createElement("a", {
    href: URL.createObjectURL(new Blob(buffers)),
    download: message.download,
  });
  link.click();
  setTimeout(() => URL.revokeObjectURL(link.href), 60_000);
}

/** One widget, which may have several views. After the last is removed, the kernel frees its memory. */
export default function () {
  let [viewCount, isDisconnected] = [0, null];
  return {
    initialize({ model }) {
      isDisconnected = watchKernel(model);
      model.on("msg:custom", downloadFile);
    },
    render({ model, el }) {
      const stopPolling = renderView(model, el, isDisconnected);
      viewCount += 1;
      return () => {
        stopPolling();
        viewCount -= 1;
        setTimeout(() => {
          if (!viewCount && !isDisconnected()) model.send({ action: "close" });
        }, CLOSE_DELAY_MS);
      };
    },
  };
}
