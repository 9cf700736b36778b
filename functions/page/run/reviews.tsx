import type { VNode } from 'preact';
import type { Review } from '../../../shared/api/reviews.ts';
import { ReviewBadge, Time } from '../ui/badges.tsx';
import { counted, shortId } from '../ui/format.ts';
import { Prose, Text } from '../ui/text.tsx';

function Entry({ review }: { review: Review }): VNode {
  return (
    <div class="review">
      <p class="details">
        <ReviewBadge review={review} />
        <strong>
          <Text>{review.on_behalf_of ? `${review.reviewer}, for ${review.on_behalf_of}` : review.reviewer}</Text>
        </strong>
        <Time at={review.at} />
        <code>at {review.checkpoints.map(({ sha }) => shortId(sha)).join(', ')}</code>
        {review.stale && <span class="warn">The run has moved on since.</span>}
      </p>
      {review.note && <Prose>{review.note}</Prose>}
    </div>
  );
}

export function Reviews({ reviews: [latest, ...earlier] }: { reviews: Review[] }): VNode | null {
  if (!latest) return null;
  return (
    <section class="card reviews" aria-label="Reviews">
      <Entry review={latest} />
      {earlier.length > 0 && (
        <details>
          <summary>{counted(earlier.length, 'earlier review')}</summary>
          {earlier.map((review) => (
            <Entry key={review.at} review={review} />
          ))}
        </details>
      )}
    </section>
  );
}
