// Usage: node server.mjs legacy|draft-7|draft-8 LIMIT WINDOW_MS
// Prints its loopback port, and serves until its standard input closes.
import express from "express";
import { rateLimit } from "express-rate-limit";

const [headers, limit, windowMs] = process.argv.slice(2);
const legacy = headers === "legacy";

const app = express();
app.use(
  rateLimit({
    limit: Number(limit),
    windowMs: Number(windowMs),
    legacyHeaders: legacy,
    standardHeaders: legacy ? false : headers,
  }),
);
app.get("/", (_request, response) => response.send("ok"));

const server = app.listen(0, "127.0.0.1", () => process.stdout.write(`${server.address().port}\n`));
process.stdin.on("end", () => process.exit()).resume();
