import react from "@vitejs/plugin-react";
import { defineConfig } from "vite";

// `npm run dev` reads a running indexer: set this to the `api_url` in its network.json.
const indexer = process.env.IONET_API_URL;

export default defineConfig({
  plugins: [react()],
  server: { proxy: indexer ? { "/v1": indexer, "/healthz": indexer, "/openapi.json": indexer } : {} },
});
