// Builds a script's globals from the native functions in bindings.rs, then starts its body.
// This runs for every simulated run: what few scripts need belongs in standard.js.
// oxlint-disable-next-line no-unused-expressions -- bindings.rs calls it
(function (/** @type {Native} */ native, /** @type {() => Promise<unknown>} */ body) {
  "use strict";
  const { parse, stringify } = JSON;
  const { Promise } = globalThis;
  /** @type {Map<number, Waiter>} */
  const waiting = new Map();
  /** @type {Map<number, number>} The timer that each handle now stands for. */
  const timers = new Map();
  let currentPhase = native.phase;

  /** @param {string} [json] */
  const fromJson = (json) => (json === undefined ? undefined : parse(json));
  /** @param {unknown} value */
  const toJson = (value) => (native.keepResult ? stringify(value, asData) : undefined);
  /** @param {unknown} value */
  const show = (value) => {
    if (typeof value !== "object" || value instanceof Error) return String(value).toWellFormed();
    try {
      return stringify(value) ?? "undefined";
    } catch {
      return String(value);
    }
  };

  /** @param {string} key @param {unknown} value */
  function asData(key, value) {
    if (typeof value === "string") return value.isWellFormed() ? value : value.toWellFormed();
    if (typeof value !== "function" && !(value instanceof Promise)) return value;
    const what = typeof value === "function" ? "a function" : "a promise (is an `await` missing?)";
    throw new TypeError(`the result${key && ` at \`${key}\``} is ${what}, not data`);
  }

  // Cutting a string can split an emoji, and half of one cannot leave JavaScript.
  /** @param {unknown} value @param {string} name */
  function text(value, name) {
    if (typeof value !== "string")
      throw new TypeError(`${name} must be a string, not ${value === null ? null : typeof value}`);
    return value.toWellFormed();
  }
  /** @param {unknown} value @param {string} name */
  const option = (value, name) => (value == null || value === "" ? undefined : text(value, name));

  /** @param {unknown} items @param {string} name */
  function list(items, name) {
    if (!Array.isArray(items))
      throw new TypeError(`${name} needs an array, not ${items === null ? null : typeof items}`);
    if (items.length > native.maxItems)
      throw new RangeError(`${name} takes at most ${native.maxItems} items, not ${items.length}`);
    return Array.from(items);
  }

  // The error is made at the call, while the stack still shows the script's line.
  /** @param {number} id @param {Error} [error] */
  function wait(id, error) {
    return new Promise((resolve, reject) => waiting.set(id, { resolve, reject, error }));
  }

  /** @param {number} id @param {"text" | "json" | "error"} how @param {string} [payload] */
  function settle(id, how, payload) {
    const { resolve, reject, error } = /** @type {Waiter} */ (waiting.get(id));
    waiting.delete(id);
    if (how === "error") reject?.(Object.assign(error ?? new Error(), { message: payload }));
    else resolve(how === "text" ? payload : fromJson(payload));
  }

  /** @type {WeakMap<object, string>} */
  const schemas = new WeakMap();
  // Writing a large schema out costs more than the rest of a simulated call, so a forecast does it once,
  // unless its dry run saw the script change one.
  /** @param {unknown} schema */
  function schemaText(schema) {
    const known = schemas.get(Object(schema));
    if (known !== undefined && native.fixedSchemas) return known;
    const written = stringify(schema);
    if (known !== undefined && known !== written) native.schemaEdited();
    schemas.set(Object(schema), written);
    return written;
  }

  /** @param {unknown} tools */
  function toolNames(tools) {
    if (tools == null) return undefined;
    return list(tools, "agent()'s tools").map((tool) => text(tool, "each of agent()'s tools"));
  }

  /** @param {unknown} turns */
  function turnLimit(turns) {
    if (turns == null) return undefined;
    if (typeof turns === "number" && Number.isInteger(turns) && turns >= 1) return Math.min(turns, 2 ** 32 - 1);
    throw new TypeError(`agent()'s maxTurns must be a whole number above 0, not ${show(turns)}`);
  }

  /** @type {Set<string>} */
  const unknownOptions = new Set();
  /** @param {object} others */
  function warnOfUnknown(others) {
    for (const name of Object.keys(others)) {
      if (!unknownOptions.has(name)) native.unknownOption(name.toWellFormed(), new Error());
      unknownOptions.add(name);
    }
  }

  /** @param {unknown} prompt @param {Record<string, unknown>} [options] */
  function agent(prompt, options) {
    try {
      const { label, phase, schema, model, effort, agentType, isolation, role, tools, maxTurns, ...others } =
        options ?? {};
      if (typeof options === "object") warnOfUnknown(others);
      if (isolation && isolation !== "worktree" && isolation !== "none") {
        throw new TypeError(`agent()'s isolation must be "worktree", not ${show(isolation)}`);
      }
      return wait(
        native.agent({
          prompt: text(prompt, "agent()'s prompt"),
          label: option(label, "agent()'s label"),
          phase: option(phase, "agent()'s phase") ?? currentPhase,
          model: option(model, "agent()'s model"),
          effort: option(effort, "agent()'s effort"),
          agentType: option(agentType, "agent()'s agentType"),
          role: option(role, "agent()'s role"),
          tools: toolNames(tools),
          maxTurns: turnLimit(maxTurns),
          schema: schema ? schemaText(schema) : undefined,
          worktree: isolation === "worktree",
          stack: native.traceCalls ? new Error().stack : undefined,
        }),
        native.budget === undefined ? undefined : new Error(),
      );
    } catch (error) {
      return Promise.reject(error);
    }
  }

  /** @param {unknown} tasks */
  async function parallel(tasks) {
    const all = list(tasks, "parallel()");
    const stray = all.findIndex((task) => typeof task !== "function" && !(task instanceof Promise));
    if (stray >= 0) throw new TypeError(`parallel()'s item ${stray} must be a function, such as () => agent(...)`);
    /** @param {Callback | Promise<unknown>} task @param {number} index */
    const run = async (task, index) => {
      try {
        return await (typeof task === "function" ? task() : task);
      } catch (error) {
        native.dropped(`parallel() item ${index}`, error);
        return null;
      }
    };
    return Promise.all(all.map(run));
  }

  /** @param {unknown} items @param {Callback[]} stages */
  async function pipeline(items, ...stages) {
    const all = list(items, "pipeline()");
    const stray = stages.findIndex((stage) => typeof stage !== "function");
    if (stray >= 0) throw new TypeError(`pipeline()'s stage ${stray + 1} must be a function`);
    /** @param {unknown} item @param {number} index */
    const run = async (item, index) => {
      let value = item;
      try {
        for (const stage of stages) {
          value = await stage(value, item, index);
          if (value === null) break;
        }
        return value;
      } catch (error) {
        native.dropped(`pipeline() item ${index}`, error);
        return null;
      }
    };
    return Promise.all(all.map(run));
  }

  /** @param {string | { name?: string, scriptPath?: string }} target @param {unknown} args */
  async function workflow(target, args) {
    const { name, scriptPath } = typeof target === "string" ? { name: target } : (target ?? {});
    const path = name === undefined ? text(scriptPath, "workflow()'s name or scriptPath") : undefined;
    return wait(native.workflow({ name, path, args: stringify(args), phase: currentPhase }), new Error());
  }

  /** @param {unknown} title @param {unknown} work */
  function phase(title, work) {
    currentPhase = show(title);
    if (typeof work === "function") return work();
  }

  /** @param {unknown[]} values */
  function log(...values) {
    native.log(values.map(show).join(" "));
  }

  // As in Node, a delay that is out of range means one millisecond.
  /** @param {number | undefined} handle @param {(handle: number) => void} callback @param {number} delay */
  function schedule(handle, callback, delay) {
    const id = native.timer(delay >= 1 && delay < 2 ** 31 ? +delay : 1);
    const name = handle ?? id + 1;
    const resolve = () => {
      timers.delete(name);
      callback(name);
    };
    timers.set(name, id);
    waiting.set(id, { resolve });
    return name;
  }

  /** @param {number} handle */
  function clearTimeout(handle) {
    const id = timers.get(handle);
    if (id !== undefined && timers.delete(handle) && waiting.delete(id)) native.clearTimer(id);
  }

  /** @param {Callback} callback @param {number} delay @param {unknown[]} values */
  function setTimeout(callback, delay, ...values) {
    return schedule(undefined, () => callback(...values), delay);
  }

  /** @param {Callback} callback @param {number} delay @param {unknown[]} values */
  function setInterval(callback, delay, ...values) {
    const tick = (/** @type {number} */ handle) => {
      schedule(handle, tick, delay);
      callback(...values);
    };
    return schedule(undefined, tick, delay);
  }

  /** @param {string} name @param {string} what */
  const forbid = (name, what) => () => {
    throw new Error(`${name} is not allowed: a script cannot ${what}, or it could not be resumed`);
  };
  const now = forbid("asking for the time", "read the clock");
  Math.random = forbid("Math.random()", "draw random numbers");
  Date.now = now;
  globalThis.Date = Date.prototype.constructor = new Proxy(Date, {
    apply: now,
    construct: (date, values, target) => (values.length ? Reflect.construct(date, values, target) : now()),
  });

  /** @type {Set<Error>} Where the script made each promise that it has yet to settle. */
  const unsettled = new Set();
  globalThis.Promise = new Proxy(Promise, {
    construct(_, [executor], target) {
      const made = new Error();
      unsettled.add(made);
      /** @param {Callback} finish @returns {Callback} */
      const noting = (finish) => (value) => {
        unsettled.delete(made);
        finish(value);
      };
      /** @param {Callback} resolve @param {Callback} reject */
      const start = (resolve, reject) => executor(noting(resolve), noting(reject));
      return Reflect.construct(Promise, [start], target);
    },
    // `Promise.all` and its like need no watching.
    get(_, name, receiver) {
      const member = Reflect.get(Promise, name, receiver);
      return typeof member === "function" && receiver === globalThis.Promise ? member.bind(Promise) : member;
    },
  });

  /** @type {Record<string, unknown> | undefined} */
  let standard;
  /** @param {object} owner @param {string} name */
  const lazily = (owner, name) =>
    Object.defineProperty(owner, name, {
      configurable: true,
      get: () => (standard ??= native.standard())[name],
      set(value) {
        Object.defineProperty(this, name, { value, writable: true, configurable: true });
      },
    });
  for (const name of ["URL", "URLSearchParams", "Intl", "TextEncoder", "structuredClone"]) lazily(globalThis, name);
  lazily(String.prototype, "localeCompare");
  lazily(Number.prototype, "toLocaleString");

  const total = native.budget ?? null;
  Object.defineProperty(globalThis, native.settleName, { value: settle });
  Object.defineProperty(globalThis, native.unsettledName, { value: () => [...unsettled].pop()?.stack });
  Object.assign(globalThis, {
    agent,
    parallel,
    pipeline,
    workflow,
    phase,
    log,
    meta: parse(native.meta),
    args: fromJson(native.args),
    cwd: native.cwd,
    process: { cwd: () => native.cwd, env: {}, argv: [] },
    console: { log, info: log, warn: log, error: log, debug: log },
    budget: Object.freeze({
      total,
      spent: native.spent,
      remaining: () => (total === null ? Infinity : Math.max(0, total - native.spent())),
    }),
    setTimeout,
    setInterval,
    clearTimeout,
    clearInterval: clearTimeout,
  });

  body().then(toJson).then(native.returned, native.threw);
});
