// Sentences as HTML, in which a user's text stays text.
import { make } from "./dom.js";

/**
 * @param {string} className
 * @param {string} textContent
 */
export function noticeHtml(className, textContent, role = "status") {
  const paragraph = make("p", { className, textContent });
  paragraph.setAttribute("role", role);
  return paragraph.outerHTML;
}

/** @param {Error | null} error */
export const errorHtml = (error) => (error ? noticeHtml("jl-error", error.message, "alert") : "");

/** @param {string} text */
export const busyHtml = (text) => noticeHtml("jl-busy", text);

/** @param {string} text */
export const staleHtml = (text) => noticeHtml("jl-warning jl-outdated", text);
