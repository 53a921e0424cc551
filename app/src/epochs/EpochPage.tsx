import { useQuery } from "@tanstack/react-query";
import * as api from "../api/queries";
import { count } from "../format/units";
import { Address } from "../ui/Address";
import { Amount } from "../ui/Amount";
import { Card } from "../ui/Card";
import { Fact, Facts, Figures } from "../ui/Facts";
import { Loaded } from "../ui/Loaded";
import { Notice } from "../ui/Notice";
import { Page } from "../ui/Page";
import { PagedList } from "../ui/PagedList";
import { Table } from "../ui/Table";
import { Time } from "../ui/Time";
import { EpochState } from "./EpochState";
import { DEVICE_COLUMNS } from "./lineColumns";

export function EpochPage({ hour }: { hour: number }) {
  const query = useQuery(api.epoch(hour));
  const known = query.data?.epoch;
  return (
    <Page
      title={`Hour ${count(hour)}`}
      parent={{ href: "/epochs", label: "Epochs" }}
      badge={known && <EpochState state={known.state} />}
      lead={
        known && (
          <>
            From <Time at={known.starts_at} />
          </>
        )
      }
    >
      <Loaded query={query} what="this epoch">
        {({ epoch }) => (
          <>
            <Card title="Outcome">
              <Figures>
                <Fact
                  label="Awarded"
                  note={
                    <>
                      of <Amount value={epoch.emission} /> allowed
                    </>
                  }
                >
                  <Amount value={epoch.awarded} symbol="IO" />
                </Fact>
                {epoch.verdicts && (
                  <>
                    <Fact label="Proven">{count(epoch.verdicts.proven)}</Fact>
                    <Fact label="Rented">{count(epoch.verdicts.rented)}</Fact>
                    <Fact label="Failed">{count(epoch.verdicts.failed)}</Fact>
                    <Fact label="Absent">{count(epoch.verdicts.absent)}</Fact>
                  </>
                )}
              </Figures>
            </Card>
            <Card title="Devices">
              <PagedList
                what="this hour's devices"
                query={(cursor) => api.epoch(hour, cursor)}
                list={(reply) => reply.lines}
                empty={<Notice title="No devices to show">{whyEmpty(epoch)}</Notice>}
              >
                {(rows) => (
                  <Table label="Devices" columns={DEVICE_COLUMNS} rows={rows} rowKey={(row) => row.device} />
                )}
              </PagedList>
            </Card>
            <RootCard epoch={epoch} />
          </>
        )}
      </Loaded>
    </Page>
  );
}

function whyEmpty({ state, verdicts }: api.Schemas["Epoch"]): string {
  if (state === "vetoed") return "The veto cancelled this root's verdicts and rewards.";
  return verdicts
    ? "No device was registered in this hour."
    : "The indexer has not fetched this hour's file yet.";
}

function RootCard({ epoch }: { epoch: api.Schemas["Epoch"] }) {
  const download = epoch.verdicts && (
    <a href={`/v1/epoch-files/${epoch.file_hash}`} download>
      Epoch file
    </a>
  );
  return (
    <Card title="On chain" aside={download}>
      <Facts>
        <Fact label="Posted">
          <Time at={epoch.posted_at} />
        </Fact>
        <Fact label={epoch.vetoed_at ? "Vetoed" : "Pays from"}>
          <Time at={epoch.vetoed_at ?? epoch.matures_at} />
        </Fact>
        <Fact label="Signed by">
          {epoch.signers.map((signer) => (
            <div key={signer}>
              <Address value={signer} />
            </div>
          ))}
        </Fact>
        <Fact label="Rewards root">
          <Address value={epoch.rewards_root} />
        </Fact>
        <Fact label="Attestation root">
          <Address value={epoch.attestation_root} />
        </Fact>
        <Fact label="File hash">
          <Address value={epoch.file_hash} />
        </Fact>
        <Fact label="Transaction">
          <Address value={epoch.signature} />
        </Fact>
      </Facts>
    </Card>
  );
}
