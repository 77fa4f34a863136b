// Makes zod_schemas.json: what Zod emits, and its own verdict on each value.
// npm install zod@4 zod3@npm:zod@3 zod-to-json-schema && node zod_schemas.mjs > zod_schemas.json
import * as z4 from "zod";
import { z as z3 } from "zod3";
import { zodToJsonSchema } from "zod-to-json-schema";

const shared = (z) => [
  [z.string().regex(/^[\p{L} ]{1,100}$/u), "José Ñ", "R2D2", "", "é".repeat(101)],
  [z.string().regex(/^[\p{L} ]{2,500}$/u), "José", "J", "R2D2"],
  [z.string().regex(/^.{1,1024}$/), "é", "", "a\nb"],
  [z.string().regex(/^\p{Script=Greek}\p{Letter}$/u), "αb", "ab"],
  [z.string().regex(/^[^[\]&&~-]+[\w-.]{$/), "ab.{", "a[b.{", "a&b{", "ab!{"],
  [z.string().startsWith("<é-"), "<é-1", "é-1"],
  [z.string().emoji(), "😀", "👍🏽🇮🇪", "a", ""],
  [z.string().duration(), "P1Y2M3DT4H5M6.5S", "P3W", "P", "PT", "P1DT", "1D"],
  [z.string().email(), "ann@example.com", "ann"],
  [z.string().uuid(), "123e4567-e89b-42d3-a456-426614174000", "123"],
  [z.string().datetime(), "2030-01-31T09:30:00Z", "2030-02-30T09:30:00Z"],
  [z.number().positive().lt(5), 0.1, 0, 5, null],
  [z.enum(["a", "b"]).nullable(), null, "a", "c"],
  [z.union([z.string(), z.number()]).nullable(), null, 1, true],
  [z.object({ a: z.number().int().nullable() }).nullable(), null, { a: null }, { a: 1.5 }, {}],
  [z.tuple([z.string(), z.number().positive()]), ["a", 1], ["a", 0], ["a"], ["a", 1, 1]],
];
const onlyIn4 = [
  [z4.iso.duration(), "P1W2D", "P1D", "PT1,5S"],
  [z4.iban(), "DE89370400440532013000", "DE00370400440532013000"],
  [z4.hostname(), "example.com", "-a.com"],
  [z4.templateLiteral([z4.number(), "px", z4.string().min(1).max(2000)]), "1pxa", "1px"],
];

const rows = [];
function add(cases, targets, emit) {
  for (const [type, ...values] of cases) {
    const schemas = new Set(targets.map((target) => JSON.stringify(emit(type, { target }))));
    const [good, bad] = [true, false].map((fits) => values.filter((one) => type.safeParse(one).success === fits));
    rows.push(JSON.stringify({ schemas: [...schemas].map((text) => JSON.parse(text)), good, bad }));
  }
}
add([...shared(z4), ...onlyIn4], ["draft-2020-12", "draft-7", "draft-4", "openapi-3.0"], z4.toJSONSchema);
add([[z4.string().regex(/^\w+\b$/), "Jose", "José"]], ["draft-2020-12", "draft-7"], z4.toJSONSchema);
add(shared(z3), ["jsonSchema7", "jsonSchema2019-09", "openApi3"], zodToJsonSchema);
console.log(`[\n${rows.join(",\n")}\n]`);
