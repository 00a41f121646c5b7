// The ordinary editor: keys, history, colours and languages.
import { closeBrackets, closeBracketsKeymap } from "@codemirror/autocomplete";
import { defaultKeymap, history, historyKeymap, indentLess, indentMore } from "@codemirror/commands";
import { cpp } from "@codemirror/lang-cpp";
import { go } from "@codemirror/lang-go";
import { java } from "@codemirror/lang-java";
import { javascript } from "@codemirror/lang-javascript";
import { python } from "@codemirror/lang-python";
import { rust } from "@codemirror/lang-rust";
import { bracketMatching, indentOnInput, indentUnit, syntaxHighlighting } from "@codemirror/language";
import { searchKeymap } from "@codemirror/search";
import type { Extension } from "@codemirror/state";
import { EditorView, keymap, lineNumbers, placeholder } from "@codemirror/view";
import { classHighlighter } from "@lezer/highlight";

const ROOM_FOR_GHOST_TEXT_PX = 84;
const LANGUAGES: [RegExp, () => Extension][] = [
  [/\.pyi?$/, python],
  [/\.[cm]?jsx?$/, () => javascript({ jsx: true })],
  [/\.[cm]?ts$/, () => javascript({ typescript: true })],
  [/\.tsx$/, () => javascript({ jsx: true, typescript: true })],
  [/\.go$/, go],
  [/\.rs$/, rust],
  [/\.java$/, java],
  [/\.(c|cc|cpp|h|hpp)$/, cpp],
];

function indentationOf(path: string, text: string): string {
  return text.match(/^(\t| {4}| {2})(?=\S)/m)?.[1] ?? (path.endsWith(".go") ? "\t" : "    ");
}

function indent(view: EditorView): boolean {
  if (!view.state.selection.main.empty) return indentMore(view);
  view.dispatch(view.state.replaceSelection(view.state.facet(indentUnit)), { userEvent: "input" });
  return true;
}

export function editing(path: string, text: string): Extension {
  const tab = { key: "Tab", run: indent, shift: indentLess };
  return [
    keymap.of([tab, ...closeBracketsKeymap, ...defaultKeymap, ...historyKeymap, ...searchKeymap]),
    LANGUAGES.find(([pattern]) => pattern.test(path))?.[1]() ?? [],
    indentUnit.of(indentationOf(path, text)),
    EditorView.contentAttributes.of({ "aria-label": "Code" }),
    EditorView.scrollMargins.of(() => ({ bottom: ROOM_FOR_GHOST_TEXT_PX })),
    placeholder("Type some code, or open a file above."),
    syntaxHighlighting(classHighlighter),
    lineNumbers(),
    history(),
    indentOnInput(),
    bracketMatching(),
    closeBrackets(),
  ];
}
