import { QueryClientProvider } from "@tanstack/react-query";
import { StrictMode } from "react";
import { createRoot } from "react-dom/client";
import { cache } from "./api/cache";
import { Routes } from "./shell/Routes";
import { Shell } from "./shell/Shell";
import { WalletButton } from "./wallet/WalletButton";
import "./styles/index.css";

const root = document.getElementById("root");
if (!root) throw new Error("index.html has no #root");

createRoot(root).render(
  <StrictMode>
    <QueryClientProvider client={cache}>
      <Shell wallet={<WalletButton />}>
        <Routes />
      </Shell>
    </QueryClientProvider>
  </StrictMode>,
);
