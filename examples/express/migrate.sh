#!/usr/bin/env bash
# Migrates Express to ES modules in the new folder DIR, while ten of its real commits and a new test land on main.
#
#     git clone https://github.com/expressjs/express
#     examples/express/migrate.sh express DIR
#
# Needs fanout on PATH, Node 20.19 or later, and the npm registry.
set -euo pipefail

example=$(cd "$(dirname "$0")" && pwd)
express=$(cd "${1:?name a clone of Express}" && pwd)
mkdir "${2:?name a new folder}"
cd "$2"

commit() {
    git add -A
    git commit -qm "$1"
}

move_main() {
    for upstream in $(git -C "$express" rev-list --reverse "$1"); do
        git -C "$express" diff "$upstream^" "$upstream" | git apply
        commit "$(git -C "$express" log -1 --format=%s "$upstream")"
    done
}

step() {
    echo "\$ fanout $*"
    fanout "$@"
}

git init -qb main
git -C "$express" archive cb19f041 | tar x
commit "Express at cb19f041"
cp -R "$example/plan.toml" "$example/tools" .
commit "Add the plan for ES modules"
step check
step run --sample 10

move_main cb19f041..b3004cb8
step run --sync

move_main b3004cb8..a3714473
cat > test/req.method.js <<'END'
'use strict'

var express = require('../')
var request = require('supertest')

describe('req', function () {
  it('should have the method', function (done) {
    var app = express()
    app.use(function (req, res) { res.end(req.method) })
    request(app).get('/').expect(200, 'GET', done)
  })
})
END
commit "Add a test in CommonJS"
step run --sync
step verify
