// Stands in for a model. It finishes what the codemod leaves, by rules that were written for this project.
import fs from 'node:fs'
import { convert, read, relink, renamed, run } from './codemod.mjs'

const MODULE_RULES = `overrides:
  - files: '*.mjs'
    parserOptions:
      sourceType: module
    globals: { __dirname: 'off', __filename: 'off', exports: 'off', module: 'off', require: 'off' }
    rules:
      no-undef: error
  - files: 'test/**/*.mjs'
    env:
      mocha: true
`
const NO_COMMONJS = `  - files: '*.js'
    excludedFiles: '**/public/**'
    rules:
      no-restricted-syntax: [error, { selector: Program, message: Write an ES module with the extension .mjs. }]
`

/**
 * For some items, a file and what to replace in it.
 * @type {Record<string, [file: string, from: string | RegExp, to: string]>}
 */
const EDITS = {
  'index.js': ['package.json', /"files": \[([^\]]*)"index\.js"/, '"main": "index.mjs",\n  "files": [$1"index.mjs"'],
  'test/support/env.js': ['package.json', /test\/support\/env /g, 'test/support/env.mjs '],
  'lib/utils.js': ['lib/utils.mjs', /(import|return) etag\b/g, '$1 createETag'],
  'examples/markdown/index.js': ['examples/markdown/index.mjs', 'import marked ', 'import * as marked '],
  'examples/mvc/lib/boot.js': ['examples/mvc/lib/boot.mjs', 'require(file)', "require(path.join(file, 'index.mjs'))"],
  'examples/content-negotiation/index.js': ['examples/content-negotiation/index.mjs', "'./users'", "'./users.mjs'"]
}

/** @type {(file: string, change: (text: string) => string) => void} */
const edit = (file, change) => fs.writeFileSync(file, change(read(file)))

/** @type {(text: string, change: (line: string) => string) => string} */
const outsideComments = (text, change) => text.replace(/^(?!\s*(\*|\/\/)).*$/gm, change)

/**
 * @param {string} text
 * @param {string} line
 */
function addImport (text, line) {
  if (text.includes(line)) return text
  const last = [...text.matchAll(/^import .*\n/gm)].pop()
  const at = last ? last.index + last[0].length : text.search(/^[a-z]/m)
  return text.slice(0, at) + line + '\n' + text.slice(at)
}

/** @param {string} text */
function finish (text) {
  /** @type {string[]} */
  const imports = []
  text = outsideComments(text, (line) => line
    .replace(/^var (\w+) = (?:exports = )?module\.exports = (.*)/, 'var $1 = $2\nexport default $1;')
    .replace(/^var (\w+) = exports\.\1 = /, 'export var $1 = ')
    .replace(/(?<![.\w])exports\.(\w+)/g, '$1')
    .replace(/\b__dirname\b/g, 'import.meta.dirname')
    .replace(/!module\.parent\b/g, 'process.argv[1] === import.meta.filename')
    .replace(/require\('([^']+)'\)(?:\.default)?/g, (_, specifier) => {
      const stem = String(specifier).replace(/^node:|^.*\/|\.m?js$/g, '')
      const name = stem.replace(/[-_](\w)/g, (_, letter) => letter.toUpperCase()) + 'Module'
      imports.push(`import ${name} from '${specifier}';`)
      return name
    }))
  const hasComputedRequire = outsideComments(text, (line) => line.replace('require(', '')) !== text
  if (hasComputedRequire) {
    imports.push("import { createRequire } from 'node:module';\n\nconst require = createRequire(import.meta.url);")
  }
  return imports.reduce(addImport, text)
}

/** @param {string} item */
function migrate (item) {
  if (item === 'lib/express.js') {
    // lebab takes the function's properties for named exports, so start again from the base.
    const original = run('git', 'show', `${process.env.FANOUT_BASE}:${item}`)
    const plain = original.replace('exports = module.exports', 'module.exports').replace(/^exports\./gm, 'createApplication.')
    fs.writeFileSync(item, plain)
  }
  if (fs.existsSync(item)) convert(item)
  edit(renamed(item), finish)
  if (item in EDITS) {
    const [file, from, to] = EDITS[item]
    edit(file, (text) => text.replace(from, to))
  }
}

if (process.env.FANOUT_UNIT === 'lint') {
  fs.appendFileSync('.eslintrc.yml', MODULE_RULES)
} else if (process.env.FANOUT_UNIT === 'no-commonjs') {
  fs.appendFileSync('.eslintrc.yml', NO_COMMONJS)
} else {
  const items = String(process.env.FANOUT_ITEMS).split('\n')
  items.forEach(migrate)
  relink(items.map(renamed))
}
