// Each engine shows a file as the export's notes say, and returns the picture.
// A shot has the `file`, the `size`, and a camera's `place`, `turn` (a quaternion) and vertical `degrees`; a morph's has a `time`.

export async function threejs({ file, size, place, turn, degrees, time }) {
  const THREE = await import("three");
  THREE.ColorManagement.workingColorSpace = file.endsWith(".spz") ? THREE.SRGBColorSpace : THREE.LinearSRGBColorSpace;
  const renderer = new THREE.WebGPURenderer({ forceWebGL: true, alpha: false });
  const scene = new THREE.Scene();
  const camera = new THREE.PerspectiveCamera(degrees, size[0] / size[1], 0.05, 1000);
  await renderer.init();
  renderer.setSize(...size);
  camera.position.set(...place);
  camera.quaternion.set(...turn);
  if (file.endsWith(".spz")) {
    const { SPZLoader } = await import("three/addons/loaders/SPZLoader.js");
    const { GaussianSplat } = await import("three/addons/objects/GaussianSplat.js");
    scene.add(new GaussianSplat(await new SPZLoader().loadAsync(`/file/${file}`)));
  } else {
    const { GLTFLoader } = await import("three/addons/loaders/GLTFLoader.js");
    const gltf = await new GLTFLoader().loadAsync(`/file/${file}`);
    scene.add(gltf.scene);
    if (time !== undefined) {
      const mixer = new THREE.AnimationMixer(gltf.scene);
      mixer.clipAction(gltf.animations[0]).play();
      mixer.update(time);
    }
  }
  renderer.render(scene, camera);
  return renderer.domElement.toDataURL();
}

export async function playcanvas({ file, size, place, turn, degrees }) {
  const pc = await import("playcanvas");
  const canvas = document.body.appendChild(document.createElement("canvas"));
  const app = new pc.Application(canvas, { graphicsDeviceOptions: { antialias: false, alpha: false, preserveDrawingBuffer: true } });
  app.setCanvasFillMode(pc.FILLMODE_NONE, ...size);
  app.setCanvasResolution(pc.RESOLUTION_FIXED, ...size);
  const camera = new pc.Entity();
  camera.addComponent("camera", { fov: degrees, nearClip: 0.05, clearColor: pc.Color.BLACK });
  camera.setPosition(...place);
  camera.setRotation(...turn);
  app.root.addChild(camera);
  const asset = await new Promise((done, fail) =>
    app.assets.loadFromUrl(`/file/${file}`, "gsplat", (error, asset) => (error ? fail(error) : done(asset))),
  );
  const splats = new pc.Entity();
  splats.addComponent("gsplat", { asset });
  splats.setEulerAngles(0, 0, 180);
  app.root.addChild(splats);
  app.start();
  await new Promise((done) => app.systems.gsplat.on("frame:ready", (_, __, ready, loading) => ready && !loading && done()));
  await new Promise((done) => app.once("frameend", done));
  const picture = canvas.toDataURL();
  app.destroy();
  return picture;
}
