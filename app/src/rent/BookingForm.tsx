import { type Address, isSome } from "@solana/kit";
import { useQuery } from "@tanstack/react-query";
import { useEffect, useState } from "react";
import { read, type Schemas } from "../api/read";
import { discountBps, MAX_BOOKING_HOURS } from "../chain/economics";
import { Refusal } from "../chain/failure";
import { inDollars, parseCount } from "../chain/units";
import { DeviceLink, DeviceState, Hardware, hostFacts, Place, Reliability } from "../devices/parts";
import { basisPoints } from "../format/decimal";
import { plural } from "../format/units";
import { similarOffers } from "../market/OfferList";
import { Banner } from "../ui/Banner";
import { Button, ButtonLink } from "../ui/Button";
import { Card } from "../ui/Card";
import { ChoiceCards } from "../ui/Choice";
import { Fact, Facts } from "../ui/Facts";
import { Checkbox, TextArea, TextField } from "../ui/Field";
import { Loaded } from "../ui/Loaded";
import { useFilters } from "../ui/useFilters";
import { useChainQuery } from "../wallet/queries";
import { transact } from "../wallet/session";
import { createStore } from "../wallet/store";
import { useForm } from "../wallet/useForm";
import { type Order, planBooking } from "./booking";
import { parseCommand, parseEnv, parseImage } from "./fields";
import { gatewayKey } from "./node";
import { Payments } from "./Payments";
import { choosePayment, obstacleTo, type Offering, ratesOf, readOffering } from "./quote";
import { type Template, TEMPLATES, WEB_SERVER } from "./templates";
import "./rent.css";

const HIGHEST_PORT = 65_535;

/** What was typed for the last device that was not booked. It may hold secrets, so it is kept only in memory. */
const unbooked = createStore<{ job: Template; hours: string; pay?: string } | undefined>(undefined);

export function BookingForm({ address }: { address: string }) {
  const detail = useQuery(read("/v1/devices/{address}", { address, limit: 1 }));
  const offering = useChainQuery(["offering", address], (chain) => readOffering(chain, address as Address), {
    enabled: detail.data !== undefined,
  });
  return (
    <Loaded query={detail} what="the device">
      {({ device }) => (
        <Loaded query={offering} what="a quote">
          {(offering) => <Form device={device} offering={offering} />}
        </Loaded>
      )}
    </Loaded>
  );
}

/** Nobody pays for a job that this page could not then send. */
function book(order: Order, device: Schemas["Device"]): void {
  transact({
    title: "Rent this machine",
    isIdempotent: true,
    similarOffers: similarOffers(device),
    onDone: () => unbooked.set(undefined),
    async plan(actor) {
      if (!isSecureContext) throw new Refusal("Renting needs this page to be served over HTTPS.");
      await gatewayKey(actor.chain);
      return planBooking(actor, order);
    },
  });
}

/** A link that names another template is followed, and a template for GPUs is not carried to a CPU. */
function firstJob(
  kept: Template | undefined,
  templateId: string | undefined,
  device: Schemas["Device"],
): Template {
  const fits = kept && (templateId ?? kept.id) === kept.id && (!kept.needsGpu || device.kind === "gpu");
  return fits ? kept : (TEMPLATES.find(({ id }) => id === templateId) ?? WEB_SERVER);
}

function Form({ device, offering }: { device: Schemas["Device"]; offering: Offering }) {
  // The job's own fields stay out of the URL: they may be secret, and a link must not be able to fill them in.
  const { filters, setFilters } = useFilters(["template", "hours", "pay", "commit"]);
  const [kept] = useState(unbooked.get);
  const [job, setJob] = useState(() => firstJob(kept?.job, filters.template, device));
  const [hoursText, setHoursText] = useState(filters.hours ?? kept?.hours ?? "1");
  const pay = filters.pay ?? kept?.pay;
  useEffect(() => unbooked.set({ job, hours: hoursText, pay }), [job, hoursText, pay]);
  const fields = {
    image: parseImage(job.image),
    command: parseCommand(job.command),
    env: parseEnv(job.env),
    port: job.port.trim() ? parseCount(job.port, 1, HIGHEST_PORT) : { value: 0 },
    hours: parseCount(hoursText, 1, MAX_BOOKING_HOURS),
  };
  const { errorOf, onSubmit } = useForm(fields);
  const bind = (name: "image" | "command" | "env" | "port") => ({
    value: job[name],
    error: errorOf(name),
    spellCheck: false,
    onChange: (value: string) => setJob({ ...job, [name]: value }),
  });

  const hours = fields.hours.value ?? 0;
  const discount = discountBps(offering.listing.terms, hours);
  const term = { hours, commits: discount > 0 && filters.commit === "yes" };
  const { hourly } = ratesOf(offering, term);
  const payment = choosePayment(offering.payments, pay);
  const unpayable = !payment && pay ? `This cannot be paid in ${pay}. Choose a token.` : undefined;
  const obstacle = obstacleTo(offering, hours, payment) ?? unpayable;

  const submit = onSubmit(({ image, command, env, port }) => {
    if (!payment) return;
    const draft = { image, command, env, port: port || undefined, path: job.path };
    const order = { ...term, device: device.address as Address, mint: payment.mint.address };
    book({ ...order, job: draft, quotedHourly: hourly }, device);
  });

  return (
    <form className="booking main-and-aside top-aligned" noValidate onSubmit={submit}>
      <div className="stack">
        <Machine device={device} />
        <Card title="What to run" note="The host can see all of this. The chain gets only its salted hash.">
          <ChoiceCards
            label="Template"
            value={job.id}
            options={TEMPLATES.map(({ id, name, detail, needsGpu }) => {
              const disabled = needsGpu && device.kind !== "gpu";
              return { value: id, label: name, detail: disabled ? "Needs a GPU." : detail, disabled };
            })}
            onChange={(template) => {
              setJob(TEMPLATES.find(({ id }) => id === template) ?? WEB_SERVER);
              setFilters({ template });
            }}
          />
          <div className="image-and-port">
            <TextField
              label="Image"
              autoCapitalize="off"
              placeholder="ghcr.io/you/app:1.2"
              {...bind("image")}
            />
            <TextField
              label="HTTP port"
              inputMode="numeric"
              hint="Optional. It gets a URL and a key."
              {...bind("port")}
            />
          </div>
          <TextArea
            label="Command"
            rows={3}
            hint="Run by sh. Leave it empty for the image’s own."
            {...bind("command")}
          />
          <TextArea label="Environment" rows={2} hint="NAME=value, one to a line." {...bind("env")} />
        </Card>
      </div>

      <Card title="Quote" note={`${inDollars(hourly)} an hour, billed by the second.`}>
        <TextField
          label="Hours"
          inputMode="numeric"
          value={hoursText}
          error={fields.hours.error}
          hint={`${inDollars(hourly * BigInt(hours))} for ${plural(hours, "hour")}. Extend or stop at any time.`}
          onChange={(text) => {
            setHoursText(text);
            setFilters({ hours: text });
          }}
        />
        {discount > 0 && (
          <Checkbox
            label={`Commit to all ${plural(hours, "hour")} for ${basisPoints(discount)} off`}
            checked={term.commits}
            onChange={(commits) => setFilters({ commit: commits ? "yes" : "" })}
          />
        )}
        <Payments offering={offering} term={term} chosen={payment} onChoose={(pay) => setFilters({ pay })} />
        {obstacle && <Banner tone="warning">{obstacle}</Banner>}
        {isSome(offering.listing.occupant) && (
          <ButtonLink href={similarOffers(device)}>See similar offers</ButtonLink>
        )}
        <Button type="submit" variant="primary" disabled={!payment || obstacle !== undefined}>
          Review and pay
        </Button>
      </Card>
    </form>
  );
}

function Machine({ device }: { device: Schemas["Device"] }) {
  return (
    <Card title="The machine" aside={<DeviceState state={device.state} />}>
      {device.simulated && (
        <Banner tone="warning">
          A simulated device has no host to run a job, so it cannot be booked here.
        </Banner>
      )}
      <div className="machine">
        <Facts>
          <Fact label="Device">
            <DeviceLink {...device} />
          </Fact>
          <Fact label="Hardware">
            <Hardware claim={device} line={device.latest} />
          </Fact>
          <Fact label="As claimed" note={hostFacts(device.host)}>
            <Place {...device} />
          </Fact>
          <Fact label="Reliability">
            <Reliability {...device.reliability} />
          </Fact>
        </Facts>
      </div>
    </Card>
  );
}
