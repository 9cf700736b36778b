import * as z from 'zod';
import * as field from '../format/fields.ts';

export const newSecret = z
  .strictObject({
    name: z.string().regex(/^[\w.-]{1,128}$/, 'must be 1 to 128 of A-Z a-z 0-9 . _ -'),
    value: z
      .string()
      .max(65_536)
      .refine((value) => value.trim().length >= 8, 'must be at least 8 characters, or it would hide ordinary text'),
    run_id: field.runId.optional().describe('Redact it in this run only.'),
  })
  .meta({ id: 'NewSecret' });
export type NewSecret = z.infer<typeof newSecret>;

export const secretRecord = z
  .object({
    id: z.string(),
    name: z.string(),
    run_id: field.runId.nullable(),
    created_by: z.string(),
    created_at: field.time,
  })
  .meta({ id: 'Secret' });
export type SecretRecord = z.infer<typeof secretRecord>;

export const secretList = z
  .object({ secrets: z.array(secretRecord), next_cursor: z.string().nullable() })
  .meta({ id: 'SecretList' });
export type SecretList = z.infer<typeof secretList>;
