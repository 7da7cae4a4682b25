import { Radio } from "lucide-react";
import { useChannel } from "runmesh/react";
import { type ButtonProps, Field } from "../../ui/index.js";
import { useShown } from "../shown.js";
import { FormButton } from "./Form.js";

export function SignalButton({ event, ...button }: Pick<ButtonProps, "variant" | "children"> & { event?: string }) {
  const { input } = useChannel(useShown().run.id);
  return (
    <FormButton
      {...button}
      icon={Radio}
      title="Send an event"
      verb="Send"
      onSubmit={(values) => input(values.text("event") ?? "", values.json("payload"))}
      fields={
        <>
          <Field label="Event" hint="The run keeps it until a wait step takes it.">
            <input name="event" required defaultValue={event} />
          </Field>
          <Field label="Payload" hint="JSON, which becomes that step's output.">
            <textarea name="payload" className="mono" rows={4} />
          </Field>
        </>
      }
    />
  );
}
