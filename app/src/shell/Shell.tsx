import type { ReactNode } from "react";
import { SearchBox } from "../search/SearchBox";
import { Frame } from "./Frame";
import { IndexerWarning } from "./IndexerStatus";
import { Navigation } from "./Navigation";
import { SimulationNote } from "./SimulationNote";

export function Shell({ wallet, children }: { wallet?: ReactNode; children: ReactNode }) {
  const notices = (
    <>
      <SimulationNote />
      <IndexerWarning />
    </>
  );
  return (
    <Frame name="ionet" Navigation={Navigation} search={<SearchBox />} tools={wallet} notices={notices}>
      {children}
    </Frame>
  );
}
