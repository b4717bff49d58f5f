import { Injectable } from '@nestjs/common';

/** Whether this replica should receive new traffic. */
@Injectable()
export class Readiness {
  /**
   * Set when shutdown begins. The replica continues to serve while proxies remove it from rotation.
   */
  isStopping = false;
}
