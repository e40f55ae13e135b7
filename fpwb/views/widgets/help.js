// The help popover: an introduction, the citations, and the glossary of the readout's terms.

const PAPERS = {
  1: "Novel Approaches for Exclusive and Continuous Fingerprint Classification (2009)",
  2: "Miao, Tang and Fu, Fingerprint minutiae extraction based on principal curves (2007)",
};
const GLOSSARY = {
  dB:
    "The score in decibels: −10 log₁₀ of the nominal rate at which different fingers score this high. " +
    "40 dB, the default threshold, is 1 in 10,000.",
  EER:
    "Equal error rate: the error rate at the threshold where false matches and false non-matches are " +
    "equally frequent. Lower is better.",
  DET:
    "Detection error trade-off: the false non-match rate against the false match rate, over all " +
    "thresholds. Nearer the bottom left is better.",
  coherence: "How parallel the ridges are around a point, from 0 (no dominant orientation) to 1.",
  penetration: "The fraction of the gallery that a search examines. Lower is faster, but can miss the mate.",
  minutiae: "The points where a ridge ends or forks (an ending or a bifurcation).",
  mated: "Of the same finger. Mated pairs give genuine scores, and non-mated pairs impostor scores.",
  OPF: "Optimum-Path Forest, the classifier of paper 1.",
};
const SUGGESTIONS = {
  RidgeFieldExplorer: ["Ridge field", "Pick a print at the top, then move a slider or click the figure."],
  QualityExplorer: ["Mask and quality", "Fade or smudge the print until its quality drops."],
  MinutiaeExplorer: ["Minutiae and filters", "Set a filter to 0 to see the errors that it removes."],
  MatchExplorer: ["Matching", "Press Open…, and upload two prints together to compare them."],
};

/** Split `text` into nodes, with a tooltip on the first occurrence of each term not in `seenTerms`. */
function annotateTerms(text, paper, seenTerms) {
  const definitions = { ...GLOSSARY, ...(paper && { paper: PAPERS[paper] }) };
  return text.split(new RegExp(`\\b(${Object.keys(definitions).join("|")})\\b`)).map((part, index) => {
    if (index % 2 === 0 || seenTerms.has(part)) return part;
    seenTerms.add(part);
    return createElement("abbr", { title: definitions[part] }, part);
  });
}

/** Format the stage's citation and, in the app, the list of stages that share its settings. */
function formatFootnote({ paper, title, sharedWith }) {
  const citation = paper ? `The paper: ${PAPERS[paper]}.` : "";
  if (!sharedWith) return citation;
  if (!sharedWith.includes(title)) return `${citation} Settings apply to this stage only.`;
  const stageList = new Intl.ListFormat("en-GB").format(sharedWith.filter((name) => name !== title));
  return `${citation} The extractor's settings are shared with ${stageList}.`;
}

/** The Help button and its popover. `selectStage` is null in a notebook, which has no other stages. */
function createHelp(selectStage) {
  const popover = createElement("div.help", { popover: "auto", role: "dialog", ariaLabel: "Help" });
  const closeHelp = () => popover.hidePopover();
  const createList = (rows) =>
    createElement(
      "dl",
      {},
      ...rows.flatMap(([term, text]) => [createElement("dt", {}, term), createElement("dd", {}, text)]),
    );
  const suggestions = Object.entries(SUGGESTIONS).map(([name, [title, text]]) => [
    createButton(title, "Go to this stage", () => {
      closeHelp();
      selectStage(name);
    }),
    text,
  ]);
  const introduction = [
    createElement("h2", {}, "What to try"),
    createElement(
      "p",
      {},
      "Each stage shows one step of fingerprint recognition, on the selected print. The sample's prints " +
        "are synthetic. Your own stay on the computer that runs fpwb.",
    ),
    createList(suggestions),
  ];
  popover.append(
    Object.assign(createButton("Close", "Close the help", closeHelp), { autofocus: true }),
    ...(selectStage ? introduction : []),
    createElement("h2", {}, "The papers"),
    createList([
      ["Paper 1", `${PAPERS[1]}. Texture, classes and search.`],
      ["Paper 2", `${PAPERS[2]}. Ridges and minutiae.`],
    ]),
    createElement("h2", {}, "Terms"),
    createList(Object.entries(GLOSSARY)),
  );
  const button = createButton("Help", "What to try, the papers, and definitions of terms");
  button.popoverTargetElement = popover;
  return { button, popover };
}
