import { Module } from '@nestjs/common';
import { ExportListener } from './export-listener.js';

@Module({ providers: [ExportListener] })
export class BackupModule {}
