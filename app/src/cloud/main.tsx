import { QueryClientProvider } from "@tanstack/react-query";
import { StrictMode } from "react";
import { createRoot } from "react-dom/client";
import { cache } from "../api/cache";
import "../styles/index.css";
import { App } from "./App";
import "./cloud.css";

const root = document.getElementById("root");
if (!root) throw new Error("cloud.html has no #root");

createRoot(root).render(
  <StrictMode>
    <QueryClientProvider client={cache}>
      <App />
    </QueryClientProvider>
  </StrictMode>,
);
