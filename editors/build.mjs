// Compiles the extension and the playground into the folder that is named, each with its libraries' licences.
import { appendFileSync, readdirSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { build } from "esbuild";

const BUNDLES = {
  "vscode/extension.js": { entryPoints: ["vscode/src/extension.ts"], platform: "node", external: ["vscode"] },
  "playground.js": { entryPoints: ["playground/src/main.ts"], platform: "browser" },
};
const PACKAGE = /^.*node_modules\/(@[^/]+\/)?[^/]+/;

function licenceOf(folder) {
  const files = readdirSync(folder).filter((name) => /^licen[cs]e/i.test(name));
  const texts = files.map((name) => readFileSync(join(folder, name), "utf8"));
  return `\n/* ${folder.replace(/^.*node_modules\//, "")}\n\n${texts.join("\n").replaceAll("*/", "* /")}*/\n`;
}

for (const [name, options] of Object.entries(BUNDLES)) {
  const outfile = join(process.argv[2], name);
  const common = { outfile, bundle: true, minify: true, target: "es2022", metafile: true };
  const { metafile } = await build({ ...options, ...common });
  const packages = new Set(Object.keys(metafile.inputs).flatMap((path) => path.match(PACKAGE)?.[0] ?? []));
  appendFileSync(outfile, [...packages].map(licenceOf).join(""));
}
