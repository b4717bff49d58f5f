import { Controller } from '@nestjs/common';
import { createResourceController } from '../../auth/resource.controller.js';
import {
  createdWebhookSchema,
  newWebhookSchema,
  webhookPatchSchema,
  webhookSchema,
} from './webhooks.schemas.js';
import { WebhooksService } from './webhooks.service.js';

@Controller('webhooks')
export class WebhooksController extends createResourceController(WebhooksService, {
  listKey: 'webhooks',
  schemas: {
    input: newWebhookSchema,
    changes: webhookPatchSchema,
    view: webhookSchema,
    viewWithSecret: createdWebhookSchema,
  },
  summaries: {
    list: 'List the webhooks, with the state of their deliveries',
    create: 'Add a webhook',
    update: 'Change a webhook, and retry it now',
    remove: 'Delete a webhook',
  },
}) {}
