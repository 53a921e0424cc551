import react from "@vitejs/plugin-react";
import { defineConfig } from "vite";

// `npm run dev` reads a running indexer: set this to the `api_url` in its network.json.
const indexer = process.env.IONET_API_URL;

export default defineConfig({
  plugins: [react()],
  build: {
    // The content security policy allows no font in a `data:` URL.
    assetsInlineLimit: 0,
    // The indexer serves the first page, and IO Cloud the second.
    rolldownOptions: { input: ["index.html", "cloud.html"] },
  },
  server: { proxy: indexer ? { "/v1": indexer, "/healthz": indexer, "/openapi.json": indexer } : {} },
});
