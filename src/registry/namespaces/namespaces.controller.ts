import { Controller } from '@nestjs/common';
import { createResourceController } from '../../auth/resource.controller.js';
import { namespacePatchSchema, namespaceSchema, newNamespaceSchema } from './namespaces.schemas.js';
import { NamespacesService } from './namespaces.service.js';

@Controller('namespaces')
export class NamespacesController extends createResourceController(NamespacesService, {
  listKey: 'namespaces',
  schemas: { input: newNamespaceSchema, changes: namespacePatchSchema, view: namespaceSchema },
  summaries: {
    list: 'List the namespaces',
    create: 'Create a namespace',
    update: "Change a namespace's options",
    remove: 'Delete a namespace that has no agents',
  },
}) {}
