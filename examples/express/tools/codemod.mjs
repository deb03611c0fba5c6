// Renames each file to .mjs, has lebab rewrite it, and points its importers at the new name.
import { execFileSync } from 'node:child_process'
import fs from 'node:fs'
import path from 'node:path'

/** @param {string} file */
export const renamed = (file) => file.replace(/\.js$/, '.mjs')

/** @param {string} file */
export const read = (file) => fs.readFileSync(file, 'utf8')

/** @type {(program: string, ...args: string[]) => string} */
export const run = (program, ...args) => execFileSync(program, args, { encoding: 'utf8' })

/** @param {string} file */
export function convert (file) {
  const code = run('node_modules/.bin/lebab', file, '--transform', 'commonjs,no-strict')
  fs.writeFileSync(renamed(file), code.trim().replace(/[ \t]+$/gm, '') + '\n')
  fs.rmSync(file)
}

/**
 * Gives full file names to the relative imports in `files`, and to the imports of `files` elsewhere.
 * @param {string[]} files
 */
export function relink (files) {
  const listed = run('git', 'ls-files', '-co', '--exclude-standard', '*.js', '*.mjs', ':!tools').split('\n')
  for (const importer of listed.filter((file) => fs.existsSync(file))) {
    /** @param {string} specifier */
    const link = (specifier) => {
      const target = resolve(importer, specifier)
      if (!target || !(files.includes(target) || files.includes(importer))) return undefined
      const isModule = target.endsWith('.mjs')
      return {
        name: path.relative(path.dirname(importer), target).replace(/^(?!\.\.\/)/, './'),
        isModule,
        hasDefault: isModule && /^export default /m.test(read(target))
      }
    }
    const before = read(importer)
    const after = before
      .replace(/require\('(\.[^']*)'\)(?:\.default)?/g, (whole, specifier) => {
        const to = link(specifier)
        return to ? `require('${to.name}')${to.hasDefault ? '.default' : ''}` : whole
      })
      .replace(/import (?:\* as )?(\w+|\{[^}]*\}) from '(\.[^']*)'/g, (whole, binding, specifier) => {
        const to = link(specifier)
        const isNamespace = to?.isModule && !to.hasDefault && !binding.startsWith('{')
        return to ? `import ${isNamespace ? '* as ' : ''}${binding} from '${to.name}'` : whole
      })
    if (after !== before) fs.writeFileSync(importer, after)
  }
}

/**
 * The file that `require` would find, under its old name or its new one.
 * @param {string} importer
 * @param {string} specifier
 */
function resolve (importer, specifier) {
  const base = path.join(path.dirname(importer), specifier).replace(/\/$/, '')
  const names = [base, base + '.js', path.join(base, 'index.js')].flatMap((name) => [name, renamed(name)])
  return names.find((name) => fs.existsSync(name) && fs.statSync(name).isFile())
}

if (process.argv[1] === import.meta.filename) {
  const files = process.argv.slice(2)
  files.forEach(convert)
  relink(files.map(renamed))
}
