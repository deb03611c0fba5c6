// The real CLIs, through fanout, against a scripted model. No real model is involved.

import "./roles.mjs";
import "./habits.mjs";
