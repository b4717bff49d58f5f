// Preloaded into the compiled server, to add a route that has no @Requires().
import 'reflect-metadata';
import { Controller, Get } from '@nestjs/common';
import { StatusModule } from '../../build/operations/status/status.module.js';

class UnguardedController {
  read() {}
}
const { prototype } = UnguardedController;
Get()(prototype, 'read', Object.getOwnPropertyDescriptor(prototype, 'read'));
Controller('forgotten')(UnguardedController);
Reflect.getMetadata('controllers', StatusModule).push(UnguardedController);
