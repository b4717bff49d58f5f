import { Controller, Get } from '@nestjs/common';
import { ApiOkResponse, ApiOperation } from '@nestjs/swagger';
import { z } from 'zod';
import { Requires } from '../../auth/permission.js';
import { READ } from '../../auth/scopes.js';
import { VERSION } from '../../common/package.js';
import { Settings } from '../../platform/config/settings.js';

const aboutSchema = z.object({
  version: z.string(),
  url: z.string(),
  dns: z.object({ zone: z.string(), port: z.int() }),
});

export type About = z.infer<typeof aboutSchema>;

@Controller('about')
export class AboutController {
  constructor(private readonly settings: Settings) {}

  @Get()
  @Requires(READ)
  @ApiOperation({ summary: "Show the registry's version, URL and DNS zone" })
  @ApiOkResponse({ standardSchema: aboutSchema })
  about(): About {
    const { publicUrl, dns } = this.settings;
    return { version: VERSION, url: publicUrl, dns: { zone: dns.zone, port: dns.port } };
  }
}
