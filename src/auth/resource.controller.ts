import {
  applyDecorators,
  Body,
  Delete,
  Get,
  Header,
  HttpCode,
  Inject,
  Param,
  Patch,
  Post,
  type Type,
} from '@nestjs/common';
import {
  ApiCreatedResponse,
  ApiNoContentResponse,
  ApiOkResponse,
  ApiOperation,
} from '@nestjs/swagger';
import { z } from 'zod';
import { nameSchema } from '../platform/http/schemas.js';
import { CurrentCaller, type Caller } from './caller.js';
import { Requires } from './permission.js';
import { ADMIN } from './scopes.js';

interface ResourceService<Input, Changes, View> {
  list(): View[] | Promise<View[]>;
  create(caller: Caller, input: Input): Promise<View>;
  update(caller: Caller, id: string, changes: Changes): Promise<View>;
  remove(caller: Caller, id: string): Promise<void>;
}

interface ResourceRoutes<Input, Changes, View> {
  /** The member of the list response that holds the resources. */
  listKey: string;
  /** The path parameter that identifies a resource. The default is `name`. */
  idParameter?: string;
  schemas: {
    input: z.ZodType<Input>;
    changes: z.ZodType<Changes>;
    view: z.ZodType<View>;
    /** Set if the response to a creation includes a secret, and so must not be cached. */
    viewWithSecret?: z.ZodType<View>;
  };
  summaries: Record<keyof ResourceService<Input, Changes, View>, string>;
}

/** Returns a base class with the admin routes that list, create, change and delete a resource. */
export function createResourceController<
  Input,
  Changes,
  View,
  Service extends ResourceService<Input, Changes, View>,
>(
  serviceType: Type<Service>,
  { listKey, idParameter = 'name', schemas, summaries }: ResourceRoutes<Input, Changes, View>,
): Type<{ readonly service: Service }> {
  const Id = (): ParameterDecorator => Param(idParameter, { schema: nameSchema });
  const AdminOperation = (summary: string): MethodDecorator =>
    applyDecorators(ApiOperation({ summary }), Requires(ADMIN));
  const secretHeaders = schemas.viewWithSecret ? [Header('cache-control', 'no-store')] : [];

  class ResourceController {
    constructor(@Inject(serviceType) readonly service: Service) {}

    @Get()
    @AdminOperation(summaries.list)
    @ApiOkResponse({ standardSchema: z.object({ [listKey]: z.array(schemas.view) }) })
    async list(): Promise<Record<string, View[]>> {
      return { [listKey]: await this.service.list() };
    }

    @Post()
    @AdminOperation(summaries.create)
    @applyDecorators(...secretHeaders)
    @ApiCreatedResponse({ standardSchema: schemas.viewWithSecret ?? schemas.view })
    create(
      @CurrentCaller() caller: Caller,
      @Body({ schema: schemas.input }) input: Input,
    ): Promise<View> {
      return this.service.create(caller, input);
    }

    @Patch(`:${idParameter}`)
    @AdminOperation(summaries.update)
    @ApiOkResponse({ standardSchema: schemas.view })
    update(
      @CurrentCaller() caller: Caller,
      @Id() id: string,
      @Body({ schema: schemas.changes }) changes: Changes,
    ): Promise<View> {
      return this.service.update(caller, id, changes);
    }

    @Delete(`:${idParameter}`)
    @AdminOperation(summaries.remove)
    @HttpCode(204)
    @ApiNoContentResponse()
    remove(@CurrentCaller() caller: Caller, @Id() id: string): Promise<void> {
      return this.service.remove(caller, id);
    }
  }
  return ResourceController;
}
