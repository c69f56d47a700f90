// Draws exported files in headless Chromium. Takes its path, and a JSON list of shots; see engines.js for those.
import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { fileURLToPath } from "node:url";
import { chromium } from "playwright-core";

const here = fileURLToPath(new URL(".", import.meta.url));
const imports = {
  three: "/node_modules/three/build/three.webgpu.js",
  "three/webgpu": "/node_modules/three/build/three.webgpu.js",
  "three/tsl": "/node_modules/three/build/three.tsl.js",
  "three/addons/": "/node_modules/three/examples/jsm/",
  playcanvas: "/node_modules/playcanvas/build/playcanvas.mjs",
};
const browser = await chromium.launch({
  executablePath: process.argv[2],
  chromiumSandbox: process.getuid?.() !== 0,
  args: ["--use-angle=swiftshader", "--enable-unsafe-swiftshader", "--disable-quic", "--host-resolver-rules=MAP * ~NOTFOUND"],
});
try {
  const page = await browser.newPage();
  page.on("console", (message) => message.type() === "error" && console.error(message.text()));
  // Every request is answered from disk, so nothing listens and nothing is fetched.
  await page.route("**/*", (route) => {
    const path = decodeURIComponent(new URL(route.request().url()).pathname);
    if (path === "/") {
      return route.fulfill({ contentType: "text/html", body: `<script type="importmap">${JSON.stringify({ imports })}</script>` });
    }
    return route.fulfill({ path: path.startsWith("/file/") ? path.slice(6) : join(here, path) });
  });
  await page.goto("http://localhost/");
  for (const shot of JSON.parse(process.argv[3])) {
    const picture = await page.evaluate(async (shot) => (await import("/engines.js"))[shot.engine](shot), shot);
    writeFileSync(shot.picture, Buffer.from(picture.split(",")[1], "base64"));
  }
} finally {
  await browser.close();
}
