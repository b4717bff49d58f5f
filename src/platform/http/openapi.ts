import { applyDecorators } from '@nestjs/common';
import type { NestFastifyApplication } from '@nestjs/platform-fastify';
import {
  ApiOkResponse,
  ApiQuery,
  ApiResponse,
  DocumentBuilder,
  SwaggerModule,
  type OpenAPIObject,
} from '@nestjs/swagger';
import { z } from 'zod';
import { VERSION } from '../../common/package.js';
import { PROBLEM_MEDIA_TYPE, problemSchema } from './problem.filter.js';

type SchemaObject = NonNullable<NonNullable<OpenAPIObject['components']>['schemas']>[string];

export const OPENAPI_ROUTES = /^\/(docs(\/.*)?|openapi\.json)$/;

export const FAILURE_DESCRIPTION = 'The request was rejected, or failed.';

/** For Nest decorators that do not accept a zod schema. */
export function toOpenApiSchema(schema: z.ZodType): SchemaObject {
  const { definitions, ...root } = z.toJSONSchema(schema, { target: 'openapi-3.0', io: 'input' });
  // Zod refers to a named schema under #/definitions, which an OpenAPI document does not have.
  const inlineReference = (_key: string, value: { $ref?: string } | null): unknown => {
    const name = value?.$ref?.replace('#/definitions/', '');
    return name ? (definitions as Record<string, unknown>)[name] : value;
  };
  return JSON.parse(JSON.stringify(root, inlineReference)) as SchemaObject;
}

/** Documents the parameters of a handler that validates its query itself. */
export function DocumentsQuery({ shape }: z.ZodObject): MethodDecorator {
  const parameters = Object.entries<z.ZodType>(shape).map(([name, schema]) =>
    ApiQuery({
      name,
      required: false,
      description: schema.description,
      schema: toOpenApiSchema(schema),
    }),
  );
  return applyDecorators(...parameters);
}

export function ReturnsWithEtag(standardSchema: z.ZodType): MethodDecorator {
  return applyDecorators(
    ApiOkResponse({ standardSchema }),
    ApiResponse({ status: 304, description: 'The response matches the ETag in If-None-Match.' }),
  );
}

/**
 * Serves /openapi.json and /docs. The document is built eagerly, because building it blocks
 * requests.
 */
export function serveOpenApi(app: NestFastifyApplication): void {
  SwaggerModule.setup('docs', app, createDocument(app), {
    jsonDocumentUrl: 'openapi.json',
    raw: ['json'],
    customSiteTitle: 'Rollcall API',
    swaggerOptions: { validatorUrl: null },
  });
}

function createDocument(app: NestFastifyApplication): OpenAPIObject {
  const baseDocument = new DocumentBuilder()
    .setTitle('Rollcall')
    .setDescription('Which A2A agents can do X, are up right now, and are who they say they are.')
    .setVersion(VERSION)
    .setLicense('Apache-2.0', 'https://www.apache.org/licenses/LICENSE-2.0')
    .addBearerAuth({ type: 'http', description: 'From POST /oauth2/token, or `rollcall token`.' })
    .build();
  const document = SwaggerModule.createDocument(app, baseDocument, {
    operationIdFactory: (controller, method) =>
      `${controller.replace(/Controller$/, '')}_${method}`,
  });

  (document.components ??= {}).schemas = {
    ...document.components.schemas,
    Problem: toOpenApiSchema(problemSchema),
  };
  const problemResponse = {
    description: FAILURE_DESCRIPTION,
    content: { [PROBLEM_MEDIA_TYPE]: { schema: { $ref: '#/components/schemas/Problem' } } },
  };
  for (const path of Object.values(document.paths)) {
    for (const operation of [path.get, path.post, path.put, path.patch, path.delete]) {
      if (!operation) continue;
      // A route with its own error format still returns a problem document for malformed HTTP.
      const routeResponse = operation.responses.default as
        Partial<typeof problemResponse> | undefined;
      operation.responses.default = {
        ...problemResponse,
        ...routeResponse,
        content: { ...problemResponse.content, ...routeResponse?.content },
      };
    }
  }
  return JSON.parse(JSON.stringify(document, withoutUnicodePatterns)) as OpenAPIObject;
}

/** OpenAPI 3.0 reads a pattern without the `u` flag, so one with `\p{…}` would mean something else. */
function withoutUnicodePatterns(key: string, value: unknown): unknown {
  return key === 'pattern' && typeof value === 'string' && /\\p\{/i.test(value) ? undefined : value;
}
