import { Controller } from '@nestjs/common';
import { createResourceController } from '../auth/resource.controller.js';
import { newSignerSchema, signerPatchSchema, signerSchema } from './signers.schemas.js';
import { SignersService } from './signers.service.js';

@Controller('signers')
export class SignersController extends createResourceController(SignersService, {
  listKey: 'signers',
  schemas: { input: newSignerSchema, changes: signerPatchSchema, view: signerSchema },
  summaries: {
    list: 'List the signers, with their keys',
    create: 'Enrol a signer',
    update: "Change a signer's keys, domains or owners",
    remove: 'Delete a signer, and downgrade the cards that it signed',
  },
}) {}
