// OpenClaw is the one reader of its Telegram bot, so presses on evolve's cards, and replies to them, arrive here.
// `evolve press` checks the sender and the card, and edits the card itself.

import { spawn } from "node:child_process";
import { createInterface } from "node:readline";

/**
 * @typedef {object} Press
 * @property {string} [senderId]
 * @property {{isAuthorizedSender: boolean}} auth
 * @property {{payload: string, chatId: string, messageId: number}} callback
 * @property {{reply(message: {text: string}): Promise<void>}} respond
 * @typedef {{channel?: string, content: string, senderId?: string, replyToId?: string}} Message
 * @typedef {{taken: boolean, refusal?: string | null}} Outcome
 * @typedef {{command: string, env: Record<string, string>}} Program
 * @typedef {object} Api The part of OpenClaw's plugin API that is used here.
 * @property {(registration: {channel: string, namespace: string, handler: (press: Press) => unknown}) => void} [registerInteractiveHandler]
 * @property {(name: "before_dispatch", handler: (message: Message, ctx: {conversationId?: string}) => unknown) => void} on
 */

const NAMESPACE = "evolve";
const PATIENCE_MS = 10_000;

/**
 * Resolves with the first line. The process then goes on, since an approval can take minutes.
 * @param {Program} program
 * @param {object} event
 * @returns {Promise<Outcome>}
 */
async function passOn({ command, env }, event) {
  const child = spawn(command, ["press"], { env: { ...process.env, ...env }, stdio: ["pipe", "pipe", "ignore"] });
  child.stdin.on("error", () => {}).end(JSON.stringify(event));
  /** @type {string} */
  const line = await new Promise((resolve, reject) => {
    setTimeout(() => reject(new Error(`${command} did not answer`)), PATIENCE_MS).unref();
    createInterface({ input: child.stdout }).once("line", resolve);
    child.once("error", reject).once("close", (code) => reject(new Error(`${command} ended with ${code}`)));
  });
  return JSON.parse(line);
}

/**
 * @param {Api} api
 * @param {Program} program
 * @param {(error: unknown) => void} warn
 */
export function registerButtons(api, program, warn) {
  /** @param {Press} press */
  async function onPress({ senderId = "", auth, callback: { payload, chatId, messageId }, respond }) {
    if (auth.isAuthorizedSender) {
      const event = { senderId, chatId, messageId: String(messageId), data: `${NAMESPACE}:${payload}` };
      const outcome = await passOn(program, event).catch(warn);
      const text = outcome ? outcome.refusal : "evolve did not answer; run `evolve doctor`.";
      if (text) await respond.reply({ text });
    }
    // A press that nobody claims would reach the agent as text, with the card's key in it.
    return { handled: true };
  }

  /**
   * @param {Message} message
   * @param {{conversationId?: string}} ctx
   */
  async function onMessage({ channel, content, senderId, replyToId }, { conversationId }) {
    // A topic's conversation id has the chat's number first.
    const chatId = conversationId?.match(/-?\d+/)?.[0];
    if (channel !== "telegram" || !replyToId || !senderId || !chatId) return undefined;
    const outcome = await passOn(program, { senderId, chatId, messageId: replyToId, reply: content }).catch(warn);
    return outcome?.taken ? { handled: true } : undefined;
  }

  api.registerInteractiveHandler?.({ channel: "telegram", namespace: NAMESPACE, handler: onPress });
  api.on("before_dispatch", onMessage);
}
