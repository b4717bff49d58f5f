import { Module } from '@nestjs/common';
import { AuthModule } from '../../auth/auth.module.js';
import { AboutController } from './about.controller.js';
import { DashboardController } from './dashboard.controller.js';
import { SignInLink } from './sign-in-link.js';

@Module({
  imports: [AuthModule],
  controllers: [DashboardController, AboutController],
  providers: [SignInLink],
})
export class DashboardModule {}
