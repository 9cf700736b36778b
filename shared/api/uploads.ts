import * as z from 'zod';
import * as field from '../format/fields.ts';

/** `POST /api/runs`. Safe to repeat for the run's owner. */
export const beginRequest = z.object({ id: field.runId, agent_id: field.agentId, started_at: field.time });
export const beginAnswer = z.object({ id: field.runId, url: z.string() });

/** `POST /api/runs/:id/uploads`. */
export const uploadsRequest = z.object({
  objects: z
    .array(
      z.discriminatedUnion('kind', [
        field.upload.extend({ kind: z.enum(['manifest', 'bundle']) }),
        field.upload.extend({ kind: z.literal('base'), remote: field.remote }),
      ]),
    )
    .min(1)
    .max(200),
});

/** In the order asked. A PUT that answers 412 found the same bytes already there. */
export const uploadsAnswer = z.object({
  uploads: z.array(z.object({ url: z.string(), headers: z.record(z.string(), z.string()) })),
});

/** `POST /api/runs/:id/manifests`. */
export const manifestRequest = z.object({ manifest: field.upload });

/** `POST /api/runs/:id/bases`. A base's id is its bundle's SHA-256. */
export const baseRequest = z.object({ remote: field.remote, bundle: field.upload });

/** `POST /api/runs/:id/trees`. */
export const treeRequest = z.object({ leg: field.id, base: field.sha256.nullable(), fill: field.upload });

/** The answer to those three: 200 `stored`, or 202 `verifying`, after which the same request is sent again. */
export const acceptance = z.object({ status: z.enum(['stored', 'verifying']) });

/** `GET /api/runs/:id/bases?remote=&tree=`: one with that very tree first, then the newest. */
export const basesQuery = z.object({ remote: field.remote, tree: field.objectId.optional() });
export const basesAnswer = z.object({
  bases: z.array(
    z.object({
      id: field.sha256,
      commit: field.objectId,
      tree: field.objectId,
      size: field.count,
      /** Presigned. Gives the ids of the base's objects: 20 bytes each, sorted. */
      object_ids_url: z.string(),
    }),
  ),
});

export type BeginRequest = z.infer<typeof beginRequest>;
export type BeginAnswer = z.infer<typeof beginAnswer>;
export type UploadsRequest = z.infer<typeof uploadsRequest>;
export type UploadsAnswer = z.infer<typeof uploadsAnswer>;
export type BaseRequest = z.infer<typeof baseRequest>;
export type TreeRequest = z.infer<typeof treeRequest>;
export type Acceptance = z.infer<typeof acceptance>;
export type BasesAnswer = z.infer<typeof basesAnswer>;
